"""Each rule is declared once in rules.py, and its findings are raised in trace/, model/ or dataset/."""

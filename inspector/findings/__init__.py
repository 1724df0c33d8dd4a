"""Every finding is declared once in the registry, and raised by a rule in trace/, model/ or dataset/."""

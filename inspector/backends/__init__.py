"""What makes traces. The only package that imports torch."""

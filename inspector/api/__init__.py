"""What the public names call. The commands and the pages use the same functions."""

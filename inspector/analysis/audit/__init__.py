"""Whether a fine-tuning file, as a trainer will see it, teaches a model to stop."""

"""Between text and token ids: token bytes, chat templates and turn ends. No weights."""

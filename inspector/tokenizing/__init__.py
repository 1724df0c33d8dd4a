"""Between text and token ids: model files, token bytes and chat templates. No weights."""

"""Reading and writing: users' files, tables, model files from the hub, and stored results."""

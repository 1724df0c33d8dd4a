"""The `stop-inspector` command."""

"""What logs put around a provider's response. One file reads each wrapper."""

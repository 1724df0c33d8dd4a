"""Each provider's requests and responses, read into one `Call`. Nothing here needs a model."""

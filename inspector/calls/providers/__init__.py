"""Each API's responses. A module has `calls`, for how each choice ended, and `events`, for its text and logprobs."""

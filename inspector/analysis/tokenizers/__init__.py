"""How the choice of tokenizer moves an ending. Nothing here needs weights."""

"""The parts of the Tokenizers page. They import transformers, so the page draws its inputs first."""

"""Teaching material: the tour's runs, two small fine-tunes, toy tokenizers and example data."""

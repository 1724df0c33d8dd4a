"""Small models that examples use. Nothing else depends on them."""

INSTRUCT = "HuggingFaceTB/SmolLM2-135M-Instruct"
LARGER = "HuggingFaceTB/SmolLM2-360M-Instruct"
BASE = "HuggingFaceTB/SmolLM2-135M"
GPT2 = "openai-community/gpt2"
FLAN = "google/flan-t5-small"
DISTILLED = "distilbert/distilgpt2"

SUGGESTED_MODELS = (INSTRUCT, LARGER, BASE, GPT2, FLAN)
TOUR_MODELS = (INSTRUCT, BASE, GPT2, DISTILLED)

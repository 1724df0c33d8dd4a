"""The models that benchmarks run, and the same checkpoints through transformers alone."""

from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

INSTRUCT = "HuggingFaceTB/SmolLM2-135M-Instruct"
LARGER = "HuggingFaceTB/SmolLM2-360M-Instruct"
GPT2 = "openai-community/gpt2"
FLAN = "google/flan-t5-small"


def plain_model(name: str, dtype: str = "float32") -> Any:
    auto = AutoModelForSeq2SeqLM if AutoConfig.from_pretrained(name).is_encoder_decoder else AutoModelForCausalLM
    return auto.from_pretrained(name, dtype=getattr(torch, dtype)).eval()

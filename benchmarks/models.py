"""A checkpoint through transformers alone."""

from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM


def plain_model(name: str, dtype: str = "float32") -> Any:
    auto = AutoModelForSeq2SeqLM if AutoConfig.from_pretrained(name).is_encoder_decoder else AutoModelForCausalLM
    return auto.from_pretrained(name, dtype=getattr(torch, dtype), use_kernels=False).eval()

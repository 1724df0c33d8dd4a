"""Dequantising a GGUF file's tensors, under the names and in the layouts that transformers gives them."""

import math
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gguf
import numpy as np
import torch
from transformers import GgufConfig
from transformers.integrations.gguf import GGUF_CONFIG_ARCHS
from transformers.modeling_gguf_pytorch_utils import TENSOR_PROCESSORS, TensorProcessor, get_gguf_hf_weights_map

from inspector.backends.local.architecture import Architecture
from inspector.backends.local.gguf_checkpoint import serving_advice
from inspector.common.errors import InspectorError
from inspector.common.wording import quote
from inspector.storage.model_files import GgufFile
from inspector.tokenizing.gguf_header import Header, TensorInfo, read_header

_ARCHITECTURE = gguf.Keys.General.ARCHITECTURE


def gguf_source(files: GgufFile, architecture: Architecture, dtype: torch.dtype) -> tuple[Path | None, dict[str, Any]]:
    """The folder and the other arguments that tell `from_pretrained` where the weights are."""
    header = read_header(files.path, _ARCHITECTURE.__eq__)
    if header.metadata[_ARCHITECTURE] in GGUF_CONFIG_ARCHS:
        # Left packed, they would need a kernel, which is code from the hub.
        return files.folder, {"gguf_file": str(files.path), "quantization_config": GgufConfig(dequantize=True)}
    return None, {"state_dict": _state_dict(files, header, architecture, dtype)}


def _state_dict(files: GgufFile, header: Header, architecture: Architecture, dtype: torch.dtype) -> dict[str, Any]:
    """For these architectures, transformers' own loop is slow over the vocabulary and skips unknown tensors unseen."""
    settings = architecture.config.to_dict()
    processor = TENSOR_PROCESSORS.get(header.metadata[_ARCHITECTURE], TensorProcessor)(config=settings)
    names = get_gguf_hf_weights_map(_top_levels(architecture.without_weights(), 2), processor)
    tensors: dict[str, Any] = {}
    for name, info in header.tensors.items():
        if name.startswith("rope_"):  # already in the configuration
            continue
        # A processor stores the tensors that it splits or joins by itself, and then returns no name.
        parsed = {"config": settings, "tensors": tensors}
        result = processor.process(_dequantised(header, info), name, tensor_key_mapping=names, parsed_parameters=parsed)
        if result.name in names:
            tensors[names[result.name]] = torch.from_numpy(np.ascontiguousarray(result.weights)).to(dtype)
        elif result.name:
            raise InspectorError(
                f"transformers has no place for the tensor {quote(name)} of {files.name}, so its output would not "
                f"be llama.cpp's. {serving_advice(files)}"
            )
    return tensors


def _top_levels(module: Any, depth: int) -> Any:
    """transformers rebuilds its table of names for every submodule, which takes seconds. The top ones hold them all."""
    children = [(name, _top_levels(child, depth - 1)) for name, child in module.named_children()] if depth > 1 else []
    config = getattr(module, "config", None)
    return SimpleNamespace(config=config, state_dict=module.state_dict, named_children=lambda: children)


def _dequantised(header: Header, info: TensorInfo) -> Any:
    kind = gguf.GGMLQuantizationType(info.kind)
    shape = gguf.quant_shape_to_byte_shape(info.shape[::-1], kind)
    data = np.fromfile(header.path, np.uint8, math.prod(shape), offset=header.data_start + info.offset)
    return gguf.dequantize(data.reshape(shape), kind)

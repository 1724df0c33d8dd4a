"""axolotl's and LLaMA-Factory's own dataset code, run from their wheels with the rest of each package stubbed."""

import copy
import sys
import zipfile
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace
from unittest.mock import MagicMock


@contextmanager
def modules_from(wheel_path, real, stubs):
    """Runs the `real` modules in order. Only the names given here are taken out of `sys.modules` again."""
    loaded = dict(stubs)
    before = {name: sys.modules.get(name) for name in (*stubs, *real)}
    sys.modules.update(stubs)
    try:
        with zipfile.ZipFile(wheel_path) as wheel:
            for name in real:
                loaded[name] = sys.modules[name] = module = ModuleType(name)
                module.__package__ = name.rpartition(".")[0]
                exec(wheel.read(name.replace(".", "/") + ".py"), vars(module))
        yield loaded
    finally:
        for name, module in before.items():
            sys.modules.pop(name, None)
            if module:
                sys.modules[name] = module


class Config(dict):
    """Like axolotl's DictDefault: a setting that is left out is None."""

    __getattr__ = dict.get


class Axolotl:
    REAL = (
        *("utils.dict", "utils.trainer", "prompters", "prompt_tokenizers"),
        *("prompt_strategies.jinja_template_analyzer", "prompt_strategies.chat_template"),
    )
    STUBBED = ("logging", "chat_templates", "schemas.datasets", "distributed", "environment", "samplers")

    @classmethod
    @contextmanager
    def loaded(cls, wheel):
        stubs = {f"axolotl.utils.{name}": MagicMock() for name in cls.STUBBED} | {"axolotl": MagicMock()}
        stubs |= {"addict": SimpleNamespace(Dict=dict), "colorama": MagicMock()}
        stubs["axolotl.utils.logging"].get_logger = lambda name: _Silent()
        stubs["axolotl.utils.schemas.datasets"].DatasetConfig = dict
        templates = stubs["axolotl.utils.chat_templates"]
        templates.get_chat_template_from_config = lambda cfg, ds_cfg, tokenizer: tokenizer.chat_template
        with modules_from(wheel, [f"axolotl.{name}" for name in cls.REAL], stubs) as modules:
            yield cls(modules)

    def __init__(self, modules):
        self._modules = modules

    def outcomes(self, rows, tokenizer, length, train_on_inputs=False):
        """For each row its ids and labels, or "dropped", or "raises"."""
        if "instruction" in rows[0]:
            prompter = self._modules["axolotl.prompters"].AlpacaPrompter(None)
            kind = self._modules["axolotl.prompt_tokenizers"].AlpacaPromptTokenizingStrategy
            strategy = kind(prompter, tokenizer, train_on_inputs, length)
        else:
            dataset = {"message_property_mappings": {"role": "role", "content": "content"}}
            if "conversations" in rows[0]:
                dataset = {"field_messages": "conversations"}
                dataset["message_property_mappings"] = {"role": "from", "content": "value"}
            config = Config(sequence_len=length, train_on_inputs=train_on_inputs)
            strategy = self._modules["axolotl.prompt_strategies.chat_template"].load(tokenizer, config, dataset)
        return [self._outcome(strategy, row, length) for row in copy.deepcopy(rows)]

    def _outcome(self, strategy, row, length):
        try:
            if strategy.supports_batched:
                batch = strategy.tokenize_prompt({name: [value] for name, value in row.items()})
                example = {name: values[0] for name, values in batch.items()}
            else:
                example = strategy.tokenize_prompt(row)
        except Exception:
            return "raises"
        fits = self._modules["axolotl.utils.trainer"].filter_sequences_by_length(example, length)
        return (example["input_ids"], example["labels"]) if fits else "dropped"


class LlamaFactory:
    REAL = (
        *("extras.constants", "hparams.data_args", "data.data_utils", "data.tool_utils", "data.formatter"),
        *("data.mm_plugin", "data.template", "data.parser", "data.converter"),
        *("data.processor.processor_utils", "data.processor.supervised"),
    )

    @classmethod
    @contextmanager
    def loaded(cls, wheel):
        stubs = {f"llamafactory{name}": MagicMock() for name in ("", ".extras", ".extras.misc", ".extras.packages")}
        stubs["llamafactory.extras"].logging.get_logger = lambda name: _Silent()
        stubs["llamafactory.extras.packages"].is_pyav_available = lambda: False
        stubs["llamafactory.extras.packages"].is_pillow_available = lambda: False
        import peft  # noqa: F401 (first, since transformers would take the stub below for the real torchaudio)
        import transformers.models.mllama.processing_mllama
        import transformers.video_utils  # noqa: F401

        stubs["torchaudio"] = MagicMock()
        with modules_from(wheel, [f"llamafactory.{name}" for name in cls.REAL], stubs) as modules:
            del sys.modules["torchaudio"]
            yield cls(modules)

    def __init__(self, modules):
        self._modules = {name.rpartition(".")[2]: module for name, module in modules.items()}

    def outcomes(self, rows, tokenizer, length, template=None, **options):
        """For each row its ids and labels, or "dropped", or "raises"."""
        tokenizer = copy.deepcopy(tokenizer)
        arguments = self._modules["data_args"].DataArguments(template=template, cutoff_len=length, **options)
        chosen = self._modules["template"].get_template_and_fix_tokenizer(tokenizer, arguments)
        processor = self._modules["supervised"].SupervisedDatasetProcessor(chosen, tokenizer, None, arguments)
        return [self._outcome(processor, self._converter(row, arguments), row) for row in copy.deepcopy(rows)]

    def _converter(self, row, arguments):
        """As an entry in dataset_info.json would set it up."""
        dataset = self._modules["parser"].DatasetAttr("file", "test")
        vars(dataset).update({name: name for name in ("system", "history", "tools") if name in row})
        if "instruction" not in row:
            dataset.formatting = "sharegpt"
        if "messages" in row:
            tags = {"role": "role", "content": "content", "user": "user", "assistant": "assistant"}
            vars(dataset).update({f"{name}_tag": tag for name, tag in tags.items()})
            dataset.messages, dataset.observation_tag = "messages", "tool"
        return self._modules["converter"].get_dataset_converter(dataset.formatting, dataset, arguments)

    def _outcome(self, processor, convert, row):
        try:
            batch = processor.preprocess_dataset({name: [value] for name, value in convert(row).items()})
        except Exception:
            return "raises"
        return (batch["input_ids"][0], batch["labels"][0]) if batch else "dropped"


class _Silent:
    """A MagicMock would keep every message."""

    def __getattr__(self, name):
        return lambda *args, **kwargs: None

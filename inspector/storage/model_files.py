"""From a model's name to a folder that holds its files, downloading only what is needed."""

import fnmatch
import glob
import hashlib
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub import constants, errors, utils
from tqdm import tqdm

from inspector.common.errors import InspectorError, gist
from inspector.common.network import NeedsNetworkError, network_allowed
from inspector.common.progress import Progress, silent
from inspector.common.wording import listed
from inspector.storage.files import parse_json, read_bounded

Name = str | PathLike[str]

# Never *.py: a repository's code is not even downloaded.
_SMALL_FILES = ("*.json", "*.txt", "*.model", "*.spm", "*.jinja", "*.tiktoken", "bpe.codes")
# Each in transformers' order of preference.
_ADAPTER_FORMATS = ("adapter_model.safetensors", "adapter_model.bin")
_MODEL_FORMATS = ("model*.safetensors", "pytorch_model*.bin")
_WHOLE_FILES = ("model.safetensors", "pytorch_model.bin")
_TOKENIZER_FILES = ("tokenizer_config.json", "tokenizer.json", "tekken.json")
_SAMPLES, _SAMPLE_BYTES = 512, 1_024
_HUB_TIMEOUT = 10
_LISTED_GGUF_FILES = 30
_LARGEST_JSON = 256 * 2**20


@dataclass(frozen=True)
class ModelFiles:
    name: str
    folder: Path
    commit: str | None = None
    remote: tuple[str, ...] = ()
    """Every file in the hub repository. Empty when the folder is all there is."""

    def has(self, file_name: str) -> bool:
        return (self.folder / file_name).is_file()

    @property
    def has_tokenizer(self) -> bool:
        return any(map(self.has, _TOKENIZER_FILES))

    @property
    def is_adapter(self) -> bool:
        return self.has("adapter_config.json")

    def read_json(self, file_name: str) -> dict[str, Any] | None:
        if not self.has(file_name):
            return None
        content = parse_json(read_bounded(self.folder / file_name, _LARGEST_JSON), f"{file_name} of {self.name}")
        if not isinstance(content, dict):
            raise InspectorError(f"{file_name} of {self.name} must hold a JSON object.")
        return content

    def weight_files(self) -> list[Path]:
        """The files that hold the full model, chosen as transformers chooses them. Empty if there are none."""
        named = (self.read_json("config.json") or {}).get("transformers_weights")
        usual = [name for whole in _WHOLE_FILES for name in (whole, f"{whole}.index.json")]
        name = next(filter(self.has, [named] if isinstance(named, str) else usual), None)
        if name is None or not name.endswith(".index.json"):
            return [self.folder / name] if name else []
        shards = (self.read_json(name) or {}).get("weight_map")
        if not isinstance(shards, dict):
            raise InspectorError(f"{name} of {self.name} has no weight_map.")
        return [self.folder / shard for shard in sorted(set(map(str, shards.values())))]

    def adapter_files(self) -> list[Path]:
        return [self.folder / name for name in _ADAPTER_FORMATS if self.has(name)][:1]

    def weight_bytes(self) -> int:
        """The size of the full model's files. The hub gives it before they are downloaded."""
        if not self.remote:
            return sum(path.stat().st_size for path in self.weight_files() if path.is_file())
        files = _first_format(self.remote, _MODEL_FORMATS)
        urls = [hub.hf_hub_url(self.name, file, revision=self.commit) for file in files]
        try:
            return sum(hub.get_hf_file_metadata(url, timeout=_HUB_TIMEOUT).size or 0 for url in urls)
        except (OSError, utils.httpx.HTTPError) as error:
            raise _explained(self.name, self.commit, error) from None

    def sampled_hash(self) -> str:
        """A hash of stretches of each weight file. Stored traces hold it, so it must not change."""
        digest = hashlib.blake2b(digest_size=8)
        for path in self._sampled_files():
            size = path.stat().st_size
            with path.open("rb", buffering=0) as file:
                for start in range(0, size, size // _SAMPLES + 1):
                    file.seek(start)
                    digest.update(file.read(_SAMPLE_BYTES))
        return digest.hexdigest()

    def fetch_weights(self, progress: Progress) -> None:
        if self.commit and not network_allowed() and not _weight_files(self.folder):
            raise _not_on_disk(self.name)
        adapter = _first_format(self.remote, _ADAPTER_FORMATS)
        model = _first_format(self.remote, _MODEL_FORMATS) if self.has("config.json") else []
        if adapter or model:
            _download(self.name, self.commit, adapter + model, progress)

    def _sampled_files(self) -> list[Path]:
        return _weight_files(self.folder)


@dataclass(frozen=True, kw_only=True)
class GgufFile(ModelFiles):
    """A whole model in one file that is on disk. Other files in its folder are no part of it."""

    path: Path

    def has(self, file_name: str) -> bool:
        return False

    @property
    def has_tokenizer(self) -> bool:
        return True

    def weight_files(self) -> list[Path]:
        return [self.path]

    def fetch_weights(self, progress: Progress) -> None:
        pass

    def _sampled_files(self) -> list[Path]:
        return [self.path]


def locate(name: Name, revision: str | None = None, progress: Progress = silent) -> ModelFiles:
    """The configuration and tokenizer of a folder or hub model, or a GGUF file. Offline, the cached copy serves."""
    name = str(name).strip()
    if not name:
        raise InspectorError("Name a model: a Hugging Face name such as openai-community/gpt2, or a folder.")
    if gguf_file := _hub_gguf(name, revision, progress) or gguf_on_disk(name):
        return gguf_file
    if folder := _as_folder(name):
        _check_not_only_gguf(name, [file.name for file in folder.glob("*")])
        return ModelFiles(name, folder)
    if not network_allowed():
        if not (folder := _cached(name, revision)):
            raise _not_on_disk(name)
        return ModelFiles(name, folder, folder.name)
    progress(f"Looking up {name}", None)
    try:
        info = hub.model_info(name, revision=revision, timeout=_HUB_TIMEOUT)
    except (OSError, utils.httpx.HTTPError) as error:
        if folder := _cached(name, revision):
            return ModelFiles(name, folder, folder.name)
        raise _explained(name, revision, error) from None
    remote = tuple(file.rfilename for file in info.siblings or ())
    _check_not_only_gguf(name, remote)
    templates = fnmatch.filter(remote, "additional_chat_templates/*.jinja")
    folder = _download(name, revision, _matching(remote, _SMALL_FILES) + templates, progress)
    return ModelFiles(name, folder, folder.name, remote)


def base_of(files: ModelFiles, progress: Progress = silent) -> ModelFiles:
    """The base model of a PEFT adapter; for any other model, itself."""
    adapter = files.read_json("adapter_config.json")
    if adapter is None or files.has("config.json"):
        return files
    if not adapter.get("base_model_name_or_path"):
        raise InspectorError(f"The adapter {files.name} does not name its base_model_name_or_path.")
    return locate(adapter["base_model_name_or_path"], adapter.get("revision"), progress)


def models_on_disk() -> list[str]:
    """Hub models whose weights are cached and that look like text generators."""
    names = set()
    for config in Path(constants.HF_HUB_CACHE).glob("models--*/snapshots/*/config.json"):
        settings = config.read_bytes() if _weight_files(config.parent) and config.is_file() else b""
        if any(kind in settings for kind in (b"ForCausalLM", b"LMHeadModel", b"ForConditionalGeneration")):
            names.add(config.parents[2].name.removeprefix("models--").replace("--", "/"))
    for file in Path(constants.HF_HUB_CACHE).glob("models--*/snapshots/*/**/*.gguf"):
        repository, _, _, *inside = file.relative_to(constants.HF_HUB_CACHE).parts
        names.add("/".join([*repository.split("--")[1:], *inside]))
    return sorted(names)


def last_changed(name: str) -> int:
    """A number that changes whenever a model's files do, so that a model saved again can be loaded again."""
    try:
        # A copy may keep the modification time of its source, but not the change time.
        path = _path(name)
        states = {file.name: file.stat() for file in ([path] if path.is_file() else path.iterdir()) if file.is_file()}
        return hash(frozenset((file, it.st_size, it.st_mtime_ns, it.st_ctime_ns) for file, it in states.items()))
    except (OSError, RuntimeError, ValueError):  # a hub name, or nothing at all: loading will say which
        return 0


def _path(name: str) -> Path:
    if not network_allowed() and re.match(r"[\\/]{2}", name):  # on Windows, looking at it contacts that machine
        raise NeedsNetworkError(f"{name} is on another machine, which a link alone never contacts.")
    return Path(name).expanduser()


def gguf_on_disk(name: str, revision: str | None = None) -> GgufFile | None:
    """The GGUF file of this name, if it is a local file or is in the hub's cache. Never uses the network."""
    try:
        path = _path(name)
        if path.is_file():
            with path.open("rb") as file:  # Ollama's files have no extension
                return GgufFile(name, path.parent, path=path) if _is_gguf(name) or file.read(4) == b"GGUF" else None
    except InspectorError:
        raise
    except (OSError, RuntimeError, ValueError):  # `locate` says what is wrong with the name
        return None
    if not (on_hub := _on_hub(name)):
        return None
    cached = hub.try_to_load_from_cache(*on_hub, revision=revision)
    if not isinstance(cached, str):
        return None
    snapshot = Path(cached).parents[on_hub[1].count("/")]
    return GgufFile(name, Path(cached).parent, snapshot.name, path=Path(cached))


def _hub_gguf(name: str, revision: str | None, progress: Progress) -> GgufFile | None:
    """Downloads that one file, unless the cache holds it as it now is. None if the name is not of that form."""
    if not (on_hub := _on_hub(name)):
        return None
    repository, file = on_hub
    cached = gguf_on_disk(name, revision)
    if not network_allowed():
        if not cached:
            raise _not_on_disk(name)
        return cached
    progress(f"Looking up {name}", None)
    try:
        remote = [
            it.rfilename for it in hub.model_info(repository, revision=revision, timeout=_HUB_TIMEOUT).siblings or ()
        ]
    except (OSError, utils.httpx.HTTPError) as error:
        if cached:
            return cached
        raise InspectorError(f"There is no file {name} here, and {_explained(repository, revision, error)}") from None
    if file not in remote:
        raise InspectorError(f"{repository} has no file {file}. Its GGUF files: {_gguf_names(repository, remote)}.")
    snapshot = _download(repository, revision, [glob.escape(file)], progress)
    return GgufFile(name, (snapshot / file).parent, snapshot.name, path=snapshot / file)


def _on_hub(name: str) -> tuple[str, str] | None:
    """The repository and the file in `owner/repo/file.gguf`, unless that is a path on this machine."""
    parts = name.split("/")
    if not _is_gguf(name) or len(parts) < 3 or not set(parts).isdisjoint(("", ".", "..")):
        return None
    try:
        utils.validate_repo_id(repository := "/".join(parts[:2]))
        return None if _path(repository).exists() else (repository, "/".join(parts[2:]))
    except (OSError, RuntimeError, ValueError):
        return None


def _is_gguf(name: str) -> bool:
    return name.lower().endswith(".gguf")


def _check_not_only_gguf(name: str, files: Sequence[str]) -> None:
    """Such a repository often has a config.json too, so it is the tokenizer and the weights that tell."""
    if any(map(_is_gguf, files)) and not _matching(files, _TOKENIZER_FILES + _MODEL_FORMATS + _ADAPTER_FORMATS):
        raise InspectorError(f"{name} holds its model as GGUF. Name one file: {_gguf_names(name, files)}.")


def _gguf_names(name: str, files: Iterable[str]) -> str:
    names = [f"{name.rstrip('/')}/{file}" for file in sorted(filter(_is_gguf, files))]
    more = len(names) - _LISTED_GGUF_FILES
    return listed(names[:_LISTED_GGUF_FILES] + ([f"{more:,} more"] if more > 0 else []), "or")


def _as_folder(name: str) -> Path | None:
    try:
        path = _path(name)
        if path.is_dir():
            return path
        if path.is_file():
            raise InspectorError(f"{name} is a file, but not GGUF. Give the folder that holds the model's files.")
        if _is_gguf(name) and path.parent.is_dir():
            raise InspectorError(f"{name} cannot be read as GGUF: there is no such file.")
        utils.validate_repo_id(name)
    except InspectorError:
        raise
    except (OSError, RuntimeError, ValueError):
        kind = "file" if _is_gguf(name) else "folder"
        raise InspectorError(f"There is no {kind} {name}, and that is not a Hugging Face name either.") from None
    return None


def _matching(files: Iterable[str], patterns: tuple[str, ...]) -> list[str]:
    return [file for pattern in patterns for file in fnmatch.filter(files, pattern) if "/" not in file]


def _first_format(files: Iterable[str], formats: tuple[str, ...]) -> list[str]:
    return next(filter(None, (_matching(files, (pattern,)) for pattern in formats)), [])


def _weight_files(folder: Path) -> list[Path]:
    files = sorted(file.name for file in folder.iterdir() if file.is_file())
    return [folder / name for name in _matching(files, _ADAPTER_FORMATS + _MODEL_FORMATS)]


def _not_on_disk(name: str) -> InspectorError:
    return NeedsNetworkError(f"{name} is not on disk, and a link alone never starts a download.")


def _cached(name: str, revision: str | None) -> Path | None:
    for file in ("config.json", "adapter_config.json", *_TOKENIZER_FILES):
        if isinstance(path := hub.try_to_load_from_cache(name, file, revision=revision), str):
            return Path(path).parent
    return None


def _download(name: str, revision: str | None, files: list[str], progress: Progress) -> Path:
    class Reporter(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"file": io.StringIO(), "disable": False})

        def update(self, n: float = 1) -> None:
            self.n += n
            if self.unit == "B" and self.total:
                progress(f"Downloading {name} ({self.total / 1e6:,.0f} MB)", min(1.0, self.n / self.total))

    if not files:
        raise InspectorError(f"{name} holds no transformers configuration or tokenizer.")
    try:
        return Path(hub.snapshot_download(name, revision=revision, allow_patterns=files, tqdm_class=Reporter))
    except (OSError, RuntimeError, utils.httpx.HTTPError) as error:  # the Xet client raises RuntimeError
        raise _explained(name, revision, error) from None


def _explained(name: str, revision: str | None, error: BaseException) -> InspectorError:
    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    if isinstance(error, errors.GatedRepoError):
        cause = f"is gated. Accept its terms at huggingface.co/{name}, then sign in with `hf auth login`"
    elif isinstance(error, errors.RevisionNotFoundError):
        cause = f"has no revision {revision!r}"
    elif isinstance(error, errors.RepositoryNotFoundError):
        cause = "is neither a folder nor a model on Hugging Face. If it is private, sign in with `hf auth login`"
    elif isinstance(error, errors.HfHubHTTPError):
        cause = f"is not available: Hugging Face answered {error.response.status_code}. Check the name and your access"
    elif isinstance(error, ConnectionError | utils.httpx.HTTPError):
        cause = f"is not on disk, and Hugging Face is unreachable ({gist(error)})"
    else:
        cause = f"could not be downloaded ({gist(error)})"
    return InspectorError(f"{name} {cause}.")

"""What to load, or which server to ask, and how that is typed: `NAME`, `NAME@URL` or `URL`."""

import re
from dataclasses import dataclass
from pathlib import PurePath
from urllib.parse import urlsplit

from inspector.common.errors import InspectorError

_AT_SERVER = re.compile(r"(?:(.*?)@)??(https?://.*)", re.IGNORECASE | re.DOTALL)
AZURE_PATH = re.compile(r"/openai/(?:v1|deployments/([^/]+))$")
_AZURE_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com", ".openai.azure.us")
_API_VERSION = re.compile(r"api-version=(\d{4}-\d\d-\d\d(-preview)?|preview|latest|v1)")


@dataclass(frozen=True, slots=True)
class ModelChoice:
    """None leaves a choice to the inspector. At a server, an empty name means its only model."""

    name: str
    revision: str | None = None
    dtype: str | None = None
    device: str | None = None
    tokenizer: str | None = None
    server: str | None = None
    speedups: bool = True
    """False runs the model exactly as transformers loads it."""

    def __post_init__(self) -> None:
        if self.server is not None:
            address = server_address(self.server)
            object.__setattr__(self, "server", address)
            object.__setattr__(self, "name", self.name or _deployment(address))

    @classmethod
    def parse(cls, typed: object, server: str | None = None, speedups: bool = True, **options: object) -> "ModelChoice":
        """`options` are revision, dtype, device and tokenizer, which may be paths or torch's objects."""
        name = str(typed or "").strip()
        if found := _AT_SERVER.fullmatch(name):
            name, server = found[1] or "", found[2]
        texts = {key: str(value) for key, value in options.items() if value is not None}
        if "dtype" in texts:
            texts["dtype"] = texts["dtype"].removeprefix("torch.")
        if texts.get("dtype") == "auto":
            del texts["dtype"]
        return cls(name.strip(), server=server, speedups=speedups, **texts)

    @property
    def typed(self) -> str:
        return "@".join(filter(None, [self.name, self.server]))

    @property
    def label(self) -> str:
        host = self.server and urlsplit(self.server).netloc
        return " at ".join(filter(None, [short_name(self.name), host]))


def short_name(name: str) -> str:
    return PurePath(name).name or name


def server_address(url: str) -> str:
    """The base of an OpenAI-compatible API. No message repeats the URL, which may hold a key."""
    try:
        parts = urlsplit(str(url).strip())
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web or not re.fullmatch(r"[^\s\x00-\x1f\x7f]+", parts.geturl()):
        raise InspectorError("A server's address starts with http:// or https://, as in http://localhost:8080/v1.")
    if "@" in parts.netloc or (parts.query and not _API_VERSION.fullmatch(parts.query)) or parts.fragment:
        raise InspectorError(
            "A server's address cannot hold a password, or any query but Azure's api-version, because traces and "
            "links record it. Put the key in STOP_INSPECTOR_KEYS."
        )
    path = re.sub(r"(/chat)?/completions$", "", parts.path.rstrip("/"))
    if path in ("", "/openai") and str(parts.hostname).endswith(_AZURE_HOSTS):
        path = "/openai/v1"
    query = f"?{parts.query}" if parts.query else ""
    return f"{parts.scheme}://{parts.netloc.lower()}{path or '/v1'}{query}"


def is_azure(address: str) -> bool:
    """`/openai/v1` alone proves nothing: Groq has that path too."""
    parts = urlsplit(address)
    return bool(parts.query or _deployment(address)) or str(parts.hostname).endswith(_AZURE_HOSTS)


def _deployment(address: str) -> str:
    found = AZURE_PATH.search(urlsplit(address).path)
    return (found[1] or "") if found else ""

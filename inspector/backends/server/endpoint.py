"""Requests to one server, with every failure turned into a message that names its cause and holds no key."""

import json
import os
import re
from collections.abc import Awaitable, Callable, Generator, Iterator
from contextlib import aclosing, contextmanager
from typing import Any

import httpx2
import openai

from inspector.backends.server.api_keys import KEYS_VARIABLE, headers_for, key_for
from inspector.backends.server.waiting import Deliver, received
from inspector.common.errors import InspectorError, gist
from inspector.common.network import NeedsNetworkError, network_allowed
from inspector.common.wording import quote

TIMEOUT_VARIABLE = "STOP_INSPECTOR_TIMEOUT"
_TIMEOUT, _CONNECT_TIMEOUT = 120.0, 5.0
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent"}
# These refuse a request or lack its route: llama.cpp answers 500 when a template raises. Other 5xx mean "not now".
_REFUSING_FAILURES = (500, 501)
_WEB_PAGE = re.compile(r"<(!doctype html|html|head|body)\b", re.IGNORECASE)
_TITLE = re.compile(r"<title>([^<]+)</title>", re.IGNORECASE)


class RefusedError(InspectorError):
    """The server is there, and did not take this request."""

    status = 0
    param = ""
    """The field that its error blames, where it says."""
    words = ""
    """Its message, on one line."""
    full_text = ""
    """Its message, then the rest of its error, uncut."""


class NoAnswerError(InspectorError):
    """The server took the connection, and closed it before any reply."""


class WebPageError(RefusedError):
    """It answered with success, but with HTML."""


class _SilenceError(openai.OpenAIError):
    """openai retries a timeout, but lets an error of its own family through."""


class _HttpClient(openai.DefaultAsyncHttpxClient):
    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            return await super().send(request, **options)
        except httpx2.TimeoutException as error:
            raise _SilenceError from error


class Endpoint:
    def __init__(self, address: str) -> None:
        if not network_allowed():
            raise NeedsNetworkError(f"This would contact {address}, which a link alone never does.")
        self.address = address
        self._base, _, self._query = address.partition("?")
        self._key = key_for(address)
        self._credentials = {"POST": headers_for(address), "GET": headers_for(address, listing=True)}
        self._timeout = _timeout()
        http = _HttpClient(
            follow_redirects=False,  # a redirect could lead to an address that nobody chose
            limits=httpx2.Limits(max_keepalive_connections=0),  # a model is never closed, so it keeps no socket
            event_hooks={"request": [self._sign]},
        )
        self._connect_timeout = min(self._timeout, _CONNECT_TIMEOUT)
        timeout = httpx2.Timeout(self._timeout, connect=self._connect_timeout)
        self._client = openai.AsyncOpenAI(base_url=self._base, api_key="unused", timeout=timeout, http_client=http)

    def get(self, path: str, **query: str) -> Any:
        return self._document(lambda: self._client.get(self._url(path), cast_to=object, options={"params": query}))

    def post(self, path: str, body: dict[str, Any]) -> Any:
        return self._document(lambda: self._client.post(self._url(path), cast_to=object, body=body))

    def stream(self, path: str, body: dict[str, Any]) -> Generator[Any, None, None]:
        """Closing the generator closes the connection, which tells the server to stop."""
        options: Any = {"body": body | {"stream": True}, "stream": True, "stream_cls": openai.AsyncStream[object]}

        async def request(deliver: Deliver) -> None:
            is_empty = True
            async with await self._client.post(self._url(path), cast_to=object, **options) as events:
                async for event in events:
                    is_empty = False
                    await deliver(event)
            # The type alone proves nothing: some frameworks put it on whatever they send.
            if is_empty and events.response.headers.get("content-type", "").startswith("text/html"):
                raise self._web_page_error("")

        with self.explaining():
            yield from received(request)

    def stream_lines(self, path: str, body: dict[str, Any]) -> Generator[Any, None, None]:
        """Like `stream`, from a server that sends one JSON document on each line."""

        async def request(deliver: Deliver) -> None:
            response = await self._client.post(self._url(path), cast_to=httpx2.Response, body=body, stream=True)
            async with aclosing(response):
                rest = b""
                async for data in response.aiter_bytes():  # aiter_lines would also split at U+0085 in a string
                    *lines, rest = (rest + data).split(b"\n")
                    for line in filter(bytes.strip, lines):
                        await deliver(json.loads(line))

        with self.explaining():
            yield from received(request)

    def _document(self, send: Callable[[], Awaitable[object]]) -> Any:
        async def request(deliver: Deliver) -> None:
            await deliver(await send())

        with self.explaining():
            [document] = received(request)
        if _is_web_page(document):
            raise self._web_page_error(document)
        return document

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """No error is chained: a traceback would show the server's words before the key was taken out."""
        server = f"The server at {self.address}"
        try:
            yield
        except InspectorError:
            raise
        except (_SilenceError, openai.APITimeoutError, httpx2.TimeoutException) as error:
            if isinstance(error.__cause__, httpx2.ConnectTimeout):
                cause: object = f"no connection within {self._connect_timeout:g} seconds."
                raise InspectorError(f"{server} cannot be reached: {cause}") from None
            raise InspectorError(
                f"{server} timed out. If it is only slow, set {TIMEOUT_VARIABLE} above {self._timeout:g} seconds."
            ) from None
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            cause = error.__cause__ if isinstance(error.__cause__, httpx2.HTTPError) else error
            what = "cannot be reached" if isinstance(cause, httpx2.ConnectError) else "dropped the connection"
            is_unanswered = isinstance(error, openai.APIConnectionError) and isinstance(
                cause, httpx2.RemoteProtocolError
            )
            raise (NoAnswerError if is_unanswered else InspectorError)(
                f"{server} {what}: {self._without_key(cause)}"
            ) from None
        except openai.APIStatusError as error:
            raise self._refusal(server, error) from None
        except openai.APIError as error:
            raise InspectorError(f"{server} failed in mid-answer: {self._without_key(error.message)}") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, httpx2.InvalidURL):
            raise RefusedError(f"{server} did not answer as OpenAI's API does. Check the address.") from None

    def _refusal(self, server: str, error: openai.APIStatusError) -> InspectorError:
        status, body = error.status_code, error.body
        if isinstance(body, list) and body and isinstance(body[0], dict):  # Gemini
            body = body[0].get("error", body[0])
        message = _message(body)
        words = self._without_key(message or "no reason given")
        if _is_web_page(body):
            words = f"it sent {self._web_page(str(body))}."
        set_key = f"{KEYS_VARIABLE} to {self._base}=KEY."
        if status == 401:  # its words are left out, because they often quote a part of the key
            return InspectorError(f"{server} {'refused the key' if self._key else 'wants a key'} (401). Set {set_key}")
        if status == 429:
            return InspectorError(f"{server} is over its rate limit or quota (429), after retries: {words}")
        if 300 <= status < 400:
            return InspectorError(f"{server} redirects ({status}). Give the address that it redirects to.")
        if status >= 500 and status not in _REFUSING_FAILURES:
            return InspectorError(f"{server} is unavailable ({status}), after retries: {words}")
        # A 403 may be about a setting, a model, a region or a firewall.
        hint = f" No key was sent; if it needs one, set {set_key}" if status == 403 and not self._key else ""
        if error.type == "no_db_connection":
            hint = f" litellm says this of a key that it does not know. Set {set_key}"
        what = "failed" if status >= 500 else "refused the request"
        refusal = RefusedError(f"{server} {what} ({status}): {words}{hint}")
        refusal.status, refusal.param, refusal.words = status, str(error.param or ""), words
        refusal.full_text = "" if _is_web_page(body) else self._masked(f"{message} {body}")
        return refusal

    def _web_page_error(self, page: str) -> WebPageError:
        what = self._web_page(page)
        return WebPageError(f"The server at {self.address} sent {what}, not an answer of its API. Check the address.")

    def _web_page(self, page: str) -> str:
        title = _TITLE.search(page)
        return f"an HTML page titled {quote(self._without_key(title[1]))}" if title else "an HTML page"

    def _url(self, path: str) -> str:
        """A path with a leading slash lies beside `/v1`, where servers keep their own routes."""
        url = self._base.removesuffix("/v1") + path if path.startswith("/") else f"{self._base}/{path}"
        return f"{url}?{self._query}" if self._query else url

    async def _sign(self, request: httpx2.Request) -> None:
        """Send only this server's credentials. The client would add OpenAI's from the environment, for any host."""
        for name in set(request.headers) - _PLAIN_HEADERS:
            del request.headers[name]
        request.headers.update(self._credentials[request.method])

    def _without_key(self, words: object) -> str:
        return gist(self._masked(str(words)))

    def _masked(self, text: str) -> str:
        return text.replace(self._key, "[key]") if self._key else text


def _message(body: object) -> object:
    if not isinstance(body, dict):
        return body
    metadata = body.get("metadata")  # OpenRouter keeps the provider's own error here
    if isinstance(metadata, dict) and metadata.get("raw"):
        return f"{body.get('message', '')}: {metadata['raw']}"
    return body.get("message") or body.get("detail") or body


def _is_web_page(body: object) -> bool:
    return isinstance(body, str) and body.lstrip().startswith("<") and bool(_WEB_PAGE.search(body))


def _timeout() -> float:
    setting = os.environ.get(TIMEOUT_VARIABLE) or str(_TIMEOUT)
    if not setting.replace(".", "", 1).isdecimal() or not 0 < float(setting) <= 86_400:
        raise InspectorError(f"{TIMEOUT_VARIABLE} must be a number of seconds, not {setting!r}.")
    return float(setting)

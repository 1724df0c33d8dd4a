"""Access control for a shared dashboard, in front of every page, socket, upload and download."""

import hashlib
import hmac
import secrets
from urllib.parse import quote, urlencode

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from inspector.hosting import sharing, startup

VISITOR_COOKIE = "stop_inspector_visitor"
_HEALTH = "/_stcore/health"
_YEAR = 365 * 24 * 3600
_REFUSAL = "This dashboard is shared by link. Open the access link that is shown in the host's terminal.\n"
_POLICY_VIOLATION = 1008


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._has_looked = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app if scope["type"] == "lifespan" else self._answer(HTTPConnection(scope))
        await answer(scope, receive, send)

    def _answer(self, request: HTTPConnection) -> ASGIApp:
        if not self._has_looked:  # another ASGI server opens its sockets only after start-up
            if startup.share_if_exposed():
                startup.announce(port=request.scope["server"][1], everywhere=True)
            self._has_looked = True
        terms, is_http = sharing.terms(), request.scope["type"] == "http"
        if terms is None or (is_http and request.scope["path"] == _HEALTH):
            return self._app
        has_cookie = _same(request.cookies.get(_cookie_name(terms.secret)), _digest(terms.secret, "pass"))
        offered = request.query_params.get(startup.ACCESS_PARAMETER)
        if is_http and offered is not None and (has_cookie or _same(offered, terms.secret)):
            return _welcome(request, terms.secret)
        if has_cookie:
            return self._app
        return PlainTextResponse(_REFUSAL, 403) if is_http else WebSocketClose(_POLICY_VIOLATION)


def _welcome(request: HTTPConnection, secret: str) -> Response:
    """Trade the secret for a cookie, and send the browser to the same page without it."""
    query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != startup.ACCESS_PARAMETER])
    page = "/" + quote(request.scope["path"].lstrip("/"))
    response = RedirectResponse(f"{page}?{query}" if query else page, 303, {"Cache-Control": "no-store"})
    is_secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    visitor = request.cookies.get(VISITOR_COOKIE) or secrets.token_hex(16)
    for name, value in ((_cookie_name(secret), _digest(secret, "pass")), (VISITOR_COOKIE, visitor)):
        response.set_cookie(name, value, max_age=_YEAR, httponly=True, secure=is_secure, samesite="lax")
    return response


def _same(offered: str | None, expected: str) -> bool:
    return hmac.compare_digest((offered or "").encode(errors="replace"), expected.encode(errors="replace"))


def _cookie_name(secret: str) -> str:
    """Browsers share cookies between ports, so two dashboards on one machine need two names."""
    return f"stop_inspector_{_digest(secret, 'name')[:8]}"


def _digest(secret: str, purpose: str) -> str:
    return hmac.new(secret.encode(errors="replace"), purpose.encode(), hashlib.sha256).hexdigest()

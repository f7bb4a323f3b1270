"""Access control against other users of this machine, and against other pages in the browser."""

import secrets

from fastapi import Request
from fastapi.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
_SECURITY_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


class AccessGuard:
    """Serves `app` under /TOKEN/. A cookie is unsuitable, because browsers send it to every port of a host."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app, self.token = app, token
        self.one_time_token = secrets.token_urlsafe(24)
        """Redirects to the page once. The browser is started with it, because other users can read its arguments."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_SECURITY_HEADERS]
            await send(message)

        app = self._select_app(Request(scope))
        await app({**scope, "root_path": f"/{self.token}"}, receive, send_with_headers)

    def _select_app(self, request: Request) -> ASGIApp:
        host = request.headers.get("host", "")
        if host.partition(":")[0] not in (LOOPBACK, "localhost"):  # any port, so that an SSH tunnel works
            return PlainTextResponse(f"The editor answers only at {LOOPBACK} and localhost.", 403)
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return PlainTextResponse("The editor answers only its own page.", 403)
        request_token = request.scope["path"].removeprefix("/").partition("/")[0].encode()
        if secrets.compare_digest(request_token, self.one_time_token.encode()):
            self.one_time_token = secrets.token_urlsafe(24)
            return RedirectResponse(f"/{self.token}/")
        if not secrets.compare_digest(request_token, self.token.encode()):
            return PlainTextResponse("Open the whole address that mstrack printed. It changes at each start.", 403)
        return self.app

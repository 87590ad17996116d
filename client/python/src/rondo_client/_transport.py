"""What the blocking and the async client share: the address, errors, and when to try again."""

import os
import random
import ssl
import time
from dataclasses import dataclass, field
from typing import Any

import httpx

# A quiet stream has a heartbeat every 15 seconds.
STREAM_TIMEOUT = httpx.Timeout(45)


class RondoError(Exception):
    """A call that failed. `status` is that of HTTP, or None if no answer came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass
class Request:
    method: str
    path: str
    body: dict[str, Any] | None = None
    query: dict[str, Any] = field(default_factory=dict)
    repeatable: bool = True
    """Says that it does no harm if the server gets it twice."""
    repeated: bool = False
    """Is set once a try has failed that may have taken effect."""

    def arguments(self) -> dict[str, Any]:
        def given(fields: dict[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in fields.items() if value is not None}

        body = None if self.body is None else given(self.body)
        return {"method": self.method, "url": self.path, "params": given(self.query), "json": body}


def settings(url: str | None, token: str | None, timeout: float, verify: ssl.SSLContext | None) -> dict[str, Any]:
    """Returns the arguments of an httpx client."""
    problem = 'give the address that "rondo url --web" prints, as url or in RONDO_WEB'
    try:
        address = httpx.URL((url or os.environ.get("RONDO_WEB", "")).strip())
    except httpx.InvalidURL:
        raise ValueError(problem) from None
    if address.scheme not in ("http", "https") or not address.host:
        raise ValueError(problem)
    token = (token or address.params.get("token") or os.environ.get("RONDO_WEB_TOKEN", "")).strip()
    if not token or not token.isascii() or not token.isprintable():
        raise ValueError('give a token as "rondo token add" prints it: as token, in the URL or in RONDO_WEB_TOKEN')
    return {
        "base_url": address.copy_with(path="/api", query=None, fragment=None),
        "headers": {"Authorization": f"Bearer {token}"},
        "timeout": timeout,
        "verify": verify or True,
        # Each stream holds a connection, and calls must not wait for those.
        "limits": httpx.Limits(max_connections=None, max_keepalive_connections=20),
        # A proxy from the environment cannot reach this machine's loopback.
        "mounts": {f"all://{host}": None for host in ("localhost", "127.0.0.1", "[::1]")},
    }


def check(response: httpx.Response) -> httpx.Response:
    """Raises the error in a response that has been read."""
    if response.is_success:
        return response
    try:
        message = str(response.json()["error"])
    except (ValueError, KeyError, TypeError):  # It is from a proxy.
        message = f"{response.status_code} {response.reason_phrase}: {response.text[:200]}"
    raise RondoError(message, response.status_code)


def decode(response: httpx.Response) -> Any:
    is_json = check(response).headers.get("Content-Type", "").partition(";")[0] == "application/json"
    return response.json() if is_json else response.text


class Retries:
    """The tries of one request, which go on for `seconds` from the first failure."""

    def __init__(self, request: Request, seconds: float, server: httpx.URL) -> None:
        self.request, self.seconds, self.server = request, seconds, server
        self.reset()

    def reset(self) -> None:
        self.since: float | None = None
        self.delay = 0.1

    def after(self, error: RondoError | httpx.RequestError) -> float:
        """Returns how long to wait for the next try, or raises if there is none."""
        if isinstance(error, RondoError) and error.status not in (None, 502, 503, 504):
            raise error
        sent = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
        self.request.repeated |= sent
        if self.since is None:
            self.since = time.monotonic()
        left = self.since + self.seconds - time.monotonic()
        if left > 0 and (self.request.repeatable or not sent) and "CERTIFICATE_VERIFY_FAILED" not in str(error):
            self.delay = min(2 * self.delay, 5)
            return min(left, self.delay * random.uniform(0.5, 1))
        if isinstance(error, RondoError):
            raise error
        doubt = "; it may have taken effect" if self.request.repeated and self.request.method != "GET" else ""
        raise RondoError(f"no answer from {self.server}: {str(error) or type(error).__name__}{doubt}") from error

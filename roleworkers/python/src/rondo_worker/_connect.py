"""Finds the bus and makes one connection to it."""

import asyncio
import contextlib
import logging
import os
import random
import re
import ssl
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from nats.aio.client import Client

log = logging.getLogger("rondo_worker")

StrPath = str | os.PathLike[str]


class Refused(ConnectionError):
    """The bus is there, and waiting will not make it accept us."""


class _Server(NamedTuple):
    scheme: str
    host: str
    name: str  # What its certificate must say. A cluster names its other servers only by address.
    user: str | None
    password: str | None


class Dialer:
    """Knows where the bus is. No secret is in any of its errors, nor in a URL that the client sees."""

    def __init__(self, nats: str | None, data: StrPath | None, prefix: str | None, **files: StrPath | None) -> None:
        self.prefix = prefix or os.environ.get("RONDO_PREFIX") or "rondo"
        if not re.fullmatch("[a-z0-9-][a-z0-9_-]{0,95}", self.prefix):
            raise ValueError(
                f'the prefix {self.prefix!r} must be 1 to 96 of a-z, 0-9, "-" and "_", and not begin with "_"'
            )
        urls = nats or ("" if data else os.environ.get("RONDO_NATS", ""))
        self.embedded = not urls
        self._servers = [_parse(url) for url in urls.split(",")] if urls else []
        self._discovered: list[_Server] = []
        self._folder = Path() if urls else _data_folder(data)
        self._files: dict[str, str] = {}
        for name, given in files.items():
            if urls and (path := given or os.environ.get("RONDO_" + name.upper())):
                if not os.access(path, os.R_OK):
                    raise ValueError(f"cannot read {path}; check {name}, or RONDO_{name.upper()}")
                self._files[name] = os.fspath(path)
        if ("tls_cert" in self._files) != ("tls_key" in self._files):
            raise ValueError("a TLS certificate and its key go together; give both")
        self._tls()

    async def dial(self) -> Client:
        """Tries each server once."""
        servers = list({*self._servers, *self._discovered}) or [self._hosted()]
        random.shuffle(servers)
        failures = []
        for server in servers:
            try:
                return await self._dial(server)
            except ConnectionError as error:
                failures.append(error)
        raise max(failures, key=lambda error: isinstance(error, Refused))

    def note_cluster(self, client: Client) -> None:
        """Remembers the other servers that a connection has heard of."""
        if self._servers and (heard := client.discovered_servers):
            self._discovered = [self._servers[0]._replace(host=url.netloc.rpartition("@")[2]) for url in heard]

    def _hosted(self) -> _Server:
        try:
            return _parse((self._folder / "url").read_text())
        except (OSError, ValueError):
            raise ConnectionError(
                f"no embedded bus is running in {self._folder}; start one with: rondo serve, or set RONDO_NATS"
            ) from None

    def _tls(self) -> ssl.SSLContext | None:
        if not self._files.keys() & {"tls_ca", "tls_cert"}:
            return None
        try:
            context = ssl.create_default_context(cafile=self._files.get("tls_ca"))
            if "tls_cert" in self._files:
                context.load_cert_chain(self._files["tls_cert"], self._files["tls_key"])
        except OSError as error:
            raise ValueError(f"cannot use the TLS files: {error}; they must be PEM") from None
        return context

    async def _dial(self, server: _Server) -> Client:
        client, seen = Client(), list[Exception]()

        async def on_error(error: Exception) -> None:
            if not client.is_connected:
                seen.append(error)
            elif not isinstance(error, OSError) and "EOF" not in str(error):
                log.warning("the bus reported an error: %s", error)

        login: dict[str, Any] = {"token": server.user}
        if server.password is not None:
            login = {"user": server.user, "password": server.password}
        try:
            # The client would reconnect to the old URL, and send stale acks and pulls there.
            await client.connect(
                f"{server.scheme}://{server.host}",
                name="rondo-worker",
                allow_reconnect=False,
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                connect_timeout=4,
                ping_interval=2,  # A frozen server is noticed well within the 15 s that a holder may be silent.
                max_outstanding_pings=3,
                error_cb=on_error,
                tls=self._tls(),
                tls_hostname=server.name,
                user_credentials=self._files.get("creds"),
                **login,
            )
        except Exception as error:
            await hang_up(client)
            raise _explain(server.host, seen[-1] if seen else error) from None
        return client


async def hang_up(client: Client) -> None:
    with contextlib.suppress(Exception):
        await asyncio.wait_for(client.close(), 1)


def _explain(host: str, error: Exception) -> ConnectionError:
    if isinstance(error, ssl.SSLCertVerificationError):
        return Refused(f"cannot trust the bus at {host}: {error}; give the certificate of its authority as the TLS CA")
    if re.search("authorization|authentication (expired|revoked)", str(error), re.IGNORECASE):
        return Refused(
            f"the bus at {host} refused the credentials; give its token as nats://TOKEN@HOST:PORT, "
            "a user as nats://USER:PASSWORD@HOST:PORT, or a credentials file"
        )
    return ConnectionError(f"cannot connect to the bus at {host}: {str(error) or type(error).__name__}")


def _parse(url: str) -> _Server:
    url = url.strip()
    with contextlib.suppress(ValueError):  # Its text could quote the token.
        parts = urlsplit(url if "://" in url else "nats://" + url)
        if parts.scheme in ("nats", "tls") and parts.hostname and "@" not in parts.path + parts.query + parts.fragment:
            host = parts.netloc.rpartition("@")[2] + ("" if parts.port else ":4222")
            user, password = (part and unquote(part) for part in (parts.username, parts.password))
            return _Server(parts.scheme, host, parts.hostname, user, password)
    raise ValueError(
        "the NATS URL must look like nats://TOKEN@HOST:PORT, "
        "with any special character in a token or password percent-encoded"
    )


def _data_folder(given: StrPath | None) -> Path:
    if folder := given or os.environ.get("RONDO_DATA"):
        return Path(folder).absolute()
    state = Path(os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_STATE_HOME", ""))
    return (state if state.is_absolute() else Path.home() / ".local" / "state") / "rondo"

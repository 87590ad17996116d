"""A scratch `rondo serve`, for tests and examples."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Self
from urllib.parse import urlsplit

from ._client import Client
from ._transport import RondoError

_PATIENCE = 90
Argument = str | os.PathLike[str]


class Server:
    """Runs `rondo serve` on loopback, with a data folder of its own, within a `with` block.

    The program is $RONDO, or `rondo` on the PATH. It gets `env` and this process's environment, but
    none of the RONDO_ variables in that, which may name a real installation.
    """

    url: str
    """What `rondo url --web` prints."""
    env: dict[str, str]
    """The environment in which a command, a worker or a client finds this server."""

    def __init__(self, env: Mapping[str, str] | None = None) -> None:
        program = shutil.which(os.environ.get("RONDO") or "rondo")
        if program is None:
            raise RondoError("found no rondo program; put it on the PATH, or its path in RONDO")
        self.program = os.path.abspath(program)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("RONDO_")}
        self.env.update(env or {})
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with self._cleanup:
            self.env["RONDO_DATA"] = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="rondo-"))
            self._cleanup.callback(self._stop)
            self._process: subprocess.Popen[bytes] | None = None
            self._serve("127.0.0.1:0")
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def run(self, *args: Argument) -> str:
        """Runs a rondo command, such as `run("register", "triage.yaml")`, and returns what it prints."""
        done = subprocess.run(
            [self.program, *args], env=self.env, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8"
        )
        if done.returncode != 0:
            raise RondoError(f"rondo {args[0]} exited with {done.returncode}: {done.stderr.strip()}")
        return done.stdout.strip()

    def spawn(self, *argv: Argument) -> subprocess.Popen[bytes]:
        """Starts a program, such as a Python worker, which is ended before the server is."""
        process = subprocess.Popen(argv, env=self.env, stdin=subprocess.DEVNULL, stdout=sys.__stderr__)
        self._cleanup.callback(_end, process)
        return process

    def worker(self, *args: Argument) -> subprocess.Popen[bytes]:
        """Starts `rondo worker` with these arguments."""
        return self.spawn(self.program, "worker", *args)

    def restart(self) -> None:
        """Kills the server as a crash would, and starts it again at the same address."""
        if self._process:
            self._process.kill()
            self._process.wait()
        self._serve(urlsplit(self.url).netloc)

    def _serve(self, address: str) -> None:
        argv = [self.program, "serve", "--http", address, "--lazy-sync"]
        self._process = subprocess.Popen(argv, env=self.env, stdin=subprocess.DEVNULL)
        deadline = time.monotonic() + _PATIENCE
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                self.url = self.env["RONDO_WEB"] = self.run("url", "--web")
                with Client(self.url, retry_for=0) as client:
                    client.request("GET", "/me")
                return
            except RondoError:
                time.sleep(0.05)
        raise RondoError("rondo serve did not start; its standard error says why")

    def _stop(self) -> None:
        if self._process:
            _end(self._process)


def _end(process: subprocess.Popen[bytes]) -> None:
    # The first signal lets a worker finish its steps, and the second makes it stop them.
    for stop in (process.terminate, process.terminate, process.kill):
        stop()
        try:
            process.wait(3)
            return
        except subprocess.TimeoutExpired:
            pass

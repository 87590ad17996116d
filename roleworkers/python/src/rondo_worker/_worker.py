"""The Worker, which ties roles to the engine and the engine to the process."""

import asyncio
import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

from ._call import Role, exits_contained
from ._connect import Dialer, StrPath, log
from ._engine import Engine, RoleKey
from ._role import Handler
from ._wire import AGENT_ROLE, SCRIPT_QUEUE, escape

H = TypeVar("H", bound=Handler)


class Worker:
    """Serves roles of one workflow. Give it those, then `run` it.

    `concurrency` is how many steps run at once, of all its roles together. Each other setting defaults to the
    environment variable of its name: `nats` to RONDO_NATS, `tls_ca` to RONDO_TLS_CA.
    """

    def __init__(
        self,
        workflow: str | None = None,
        *,
        concurrency: int = 8,
        nats: str | None = None,
        data: StrPath | None = None,
        prefix: str | None = None,
        creds: StrPath | None = None,
        tls_ca: StrPath | None = None,
        tls_cert: StrPath | None = None,
        tls_key: StrPath | None = None,
    ) -> None:
        if workflow is not None and not isinstance(workflow, str):
            raise TypeError(f"the workflow's name must be a str, not {type(workflow).__name__}")
        if not isinstance(concurrency, int) or concurrency < 1:
            raise ValueError(f"concurrency must be a whole number that is 1 or more, not {concurrency!r}")
        self._workflow, self._concurrency = workflow, concurrency
        self._dialer = Dialer(nats, data, prefix, creds=creds, tls_ca=tls_ca, tls_cert=tls_cert, tls_key=tls_key)
        self._roles: dict[RoleKey, Role] = {}
        self._engine: Engine | None = None
        self._began = self._stopped = self._aborted = False

    def role(self, name: str) -> Callable[[H], H]:
        """Decorates the function, plain or `async def`, that plays a role."""
        if not isinstance(name, str):
            raise TypeError('a role needs a name: write @worker.role("NAME")')
        if self._workflow is None:
            raise ValueError(f'role {name!r} needs a workflow: write Worker("NAME")')
        queue = escape(self._workflow)
        return lambda handler: self._add(queue, name, handler)

    def agents(self, handler: H) -> H:
        """Decorates the function that answers the agent() calls of scripts. The prompt is `step.prompt`."""
        return self._add(SCRIPT_QUEUE, AGENT_ROLE, handler)

    def _add(self, queue: str, name: str, handler: H) -> H:
        if not callable(handler):
            raise TypeError(f"role {name!r} must be a function of (messages, step)")
        if self._began:
            raise RuntimeError(f"role {name!r} comes too late: give a worker its roles before it runs")
        if (queue, escape(name)) in self._roles:
            raise ValueError(f"role {name!r} was given two handlers")
        self._roles[queue, escape(name)] = Role(name, handler)
        return handler

    def run(self) -> None:
        """Serves until SIGTERM, Ctrl-C or `stop`, finishes the steps in hand, and returns. A second signal aborts."""
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            self._begin()
        else:
            raise RuntimeError("an event loop is already running; use: await worker.serve()")
        role_loop, over = asyncio.new_event_loop(), threading.Event()
        threading.Thread(target=_run_role_loop, args=(role_loop, over), name="rondo-roles", daemon=True).start()
        try:
            with self._signals():
                asyncio.run(self._work(role_loop))
        finally:
            role_loop.call_soon_threadsafe(over.set)
            role_loop.call_soon_threadsafe(role_loop.stop)

    async def serve(self) -> None:
        """Is `run` for a program that has an event loop, on which `async def` roles then run.

        It leaves signals to that program. Cancelling it aborts.
        """
        self._begin()
        loop = asyncio.get_running_loop()
        work = asyncio.ensure_future(asyncio.to_thread(asyncio.run, self._work(loop)))
        with exits_contained(loop):
            try:
                await asyncio.shield(work)
            except asyncio.CancelledError:
                self.abort()
                await asyncio.wait([work])
                raise

    def stop(self) -> None:
        """Takes no more steps, and finishes those in hand. Any thread may call it."""
        self._stopped = True
        self._tell()

    def abort(self) -> None:
        """Also stops the running roles. Their steps go to other workers at once, and use no attempt."""
        self._stopped = self._aborted = True
        self._tell()

    def _tell(self) -> None:
        if (engine := self._engine) and self._stopped:
            with contextlib.suppress(RuntimeError):  # It has ended.
                engine.loop.call_soon_threadsafe(engine.abort if self._aborted else engine.stop)

    def _begin(self) -> None:
        if not self._roles:
            raise RuntimeError("the worker has no roles; give it one with @worker.role or @worker.agents")
        if self._began:
            raise RuntimeError("a worker runs once; make another")
        self._began = True

    async def _work(self, role_loop: asyncio.AbstractEventLoop) -> None:
        self._engine = Engine(self._dialer, self._roles, self._concurrency, role_loop)
        self._tell()
        await self._engine.run()

    @contextlib.contextmanager
    def _signals(self) -> Iterator[None]:
        pid = os.getpid()

        def on_signal(number: int, _: object) -> None:
            if os.getpid() != pid:  # A child that a role forked inherits this handler, and must still die.
                signal.signal(number, signal.SIG_DFL)
                signal.raise_signal(number)
            elif self._stopped:
                self.abort()
            else:
                self.stop()
                log.info("finishing the steps in hand; a second signal stops them")

        with contextlib.ExitStack() as undo:
            if threading.current_thread() is threading.main_thread():
                for number in signal.SIGTERM, signal.SIGINT:
                    undo.callback(signal.signal, number, signal.signal(number, on_signal) or signal.SIG_DFL)
            yield


def _run_role_loop(loop: asyncio.AbstractEventLoop, over: threading.Event) -> None:
    asyncio.set_event_loop(loop)
    while not over.is_set():
        with contextlib.suppress(SystemExit, KeyboardInterrupt):  # Raised in a task or a callback that a role started.
            loop.run_forever()
    loop.close()

"""Calls roles away from the event loop that talks to the bus, so that one that blocks cannot starve the keep-alive."""

import asyncio
import contextlib
import inspect
import json
import queue
import threading
import traceback
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from ._chain import Fetched
from ._meta import encode_result
from ._role import Account, Busy, Handler, Message, Misconfigured, Permanent, Quota, Result, Step
from ._wire import Signal

_OUTCOMES = {Permanent: "permanent", Busy: "busy", Quota: "quota", Misconfigured: "misconfigured"}


class Ending(NamedTuple):
    """How a call ended: with a result, or with an outcome and an error."""

    content: bytes = b""
    meta: bytes = b""
    outcome: str = ""
    error: str = ""
    retry_after_ms: int = 0


class Role(NamedTuple):
    name: str
    handler: Handler
    is_async: bool


class Call:
    """One call of a role, which the bus's loop hands over and waits for."""

    def __init__(
        self, role: Role, signal: Signal, chain: list[Fetched], texts: tuple[str, str, str], account: Account
    ) -> None:
        self.role, self.account = role, account
        self._signal, self._chain, self._texts = signal, chain, texts
        self.ended: asyncio.Future[Ending] = asyncio.get_running_loop().create_future()
        self.task: asyncio.Task[None] | None = None
        self.on_start: Callable[[], None] | None = None  # It may wait its turn behind a role that blocks.

    def end(self, ending: Ending) -> None:
        if not self.ended.done():
            self.ended.set_result(ending)

    def arguments(self) -> tuple[list[Message], Step]:
        s, (prompt, schema, options) = self._signal, self._texts
        messages = [Message(role, text, json.loads(meta) if meta else {}, at) for role, text, meta, at in self._chain]
        return messages, Step(
            *(s.thread, s.workflow, s.role, s.step, s.attempt, s.round, s.max_rounds),
            prompt=prompt,
            schema=json.loads(schema) if schema else None,
            options=json.loads(options) if options else {},
            last_error=s.last_error,
            _account=self.account,
        )

    def accept(self, result: object) -> Ending:
        if not isinstance(result, Result):
            raise TypeError(
                f"role {self.role.name!r} returned a {type(result).__name__}; it must return Result(content, meta)"
            )
        if result.usage is not None:
            self.account.spent.append(result.usage)
        return Ending(*encode_result(result))


def _blame(error: BaseException) -> Ending:
    # The cause comes first, since a list of steps shows only an error's first line.
    trace = traceback.TracebackException.from_exception(error)
    trace.stack[:] = [frame for frame in trace.stack if frame.filename != __file__] or trace.stack
    cause = "".join(trace.format_exception_only()).strip().removeprefix(Busy.__module__ + ".")
    outcome = next((name for kind, name in _OUTCOMES.items() if isinstance(error, kind)), "failed")
    wait = error.retry_after if isinstance(error, Busy) else 0
    wait_ms = int(min(wait, 1e9) * 1000) if isinstance(wait, int | float) and wait > 0 else 0
    return Ending(outcome=outcome, error=f"{cause}\n\n{''.join(trace.format())}".strip(), retry_after_ms=wait_ms)


class _Mailbox:
    """Has a loop in another thread make calls, and wakes it once for a burst of them."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._calls: deque[tuple[Callable[..., object], tuple[object, ...]]] = deque()
        self._woken = False

    def post(self, function: Callable[..., object], *args: object) -> None:
        self._calls.append((function, args))
        if not self._woken:
            self._woken = True
            with contextlib.suppress(RuntimeError):  # The loop is closed, so nobody waits any more.
                self._loop.call_soon_threadsafe(self._drain)

    def _drain(self) -> None:
        self._woken = False
        while self._calls:
            function, args = self._calls.popleft()
            function(*args)


class Runner:
    """Runs `async def` roles on one loop, and each other call in a thread of its own."""

    def __init__(self, role_loop: asyncio.AbstractEventLoop) -> None:
        self._role_loop = role_loop
        self._to_roles = _Mailbox(role_loop)
        self._to_bus = _Mailbox(asyncio.get_running_loop())
        self._calls: queue.SimpleQueue[Call | None] = queue.SimpleQueue()
        self._threads = 0
        self._idle: deque[None] = deque()  # One entry for each thread that waits for a call.

    def start(self, call: Call) -> None:
        if call.role.is_async:
            self._to_roles.post(self._spawn, call, None)
            return
        if self._idle:
            self._idle.pop()
        else:
            # A daemon, so that a role that was left behind cannot keep the process from exiting.
            threading.Thread(target=self._work, name="rondo-role", daemon=True).start()
            self._threads += 1
        self._calls.put(call)

    def cancel(self, call: Call) -> None:
        call.account.cancelled.set()
        # A turn later, since a task that is cancelled before it begins runs none of its code.
        self._to_roles.post(self._role_loop.call_soon, lambda: call.task and call.task.cancel())

    def close(self) -> None:
        for _ in range(self._threads):
            self._calls.put(None)

    def _work(self) -> None:
        while call := self._calls.get():
            ending = self._call(call)
            self._idle.append(None)
            if ending:
                self._to_bus.post(call.end, ending)
            del call, ending  # They may hold many megabytes.

    def _begin(self, call: Call) -> object:
        if call.account.cancelled.is_set():
            raise asyncio.CancelledError
        if call.on_start:
            self._to_bus.post(call.on_start)
        return call.role.handler(*call.arguments())

    def _call(self, call: Call) -> Ending | None:
        try:
            result = self._begin(call)
            if isinstance(result, Result) or not inspect.isawaitable(result):
                return call.accept(result)
        except BaseException as error:  # Even sys.exit fails only the attempt.
            return _blame(error)
        self._to_roles.post(self._spawn, call, result)  # A plain wrapper around an async role.
        return None

    def _spawn(self, call: Call, begun: Awaitable[Any] | None) -> None:
        call.task = self._role_loop.create_task(self._await(call, begun))

    async def _await(self, call: Call, begun: Any) -> None:
        try:
            if begun is None:
                begun = self._begin(call)
            elif call.account.cancelled.is_set() and call.task:
                call.task.cancel()
            ending = call.accept(await begun)
        except BaseException as error:
            ending = _blame(error)
        self._to_bus.post(call.end, ending)

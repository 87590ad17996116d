"""Calls a role away from the event loop that talks to the bus, so that one that blocks keeps its claim."""

import asyncio
import contextlib
import contextvars
import inspect
import json
import threading
import traceback
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, NamedTuple

from . import _inputs
from ._result import encode_result
from ._role import Account, Busy, Handler, Message, Misconfigured, Permanent, Quota, Result, Step
from ._threads import Fetched
from ._wire import Signal

_OUTCOMES = {Permanent: "permanent", Busy: "busy", Quota: "quota", Misconfigured: "misconfigured"}
# Set in a role's task, and so in every task that it starts.
_in_role = contextvars.ContextVar("in_role", default=False)


class Ending(NamedTuple):
    """How a call ended: with a result, or with an outcome and an error."""

    content: bytes = b""
    meta: bytes = b""
    outcome: str = ""
    error: str = ""
    retry_after_ms: int = 0
    failure: str = ""


class Role(NamedTuple):
    name: str
    handler: Handler


class Input(NamedTuple):
    """What a signal refers to, as text."""

    chain: list[Fetched]
    prompt: str
    schema: str
    options: str
    inputs: str
    item: str


class Call:
    """One call of a role: on role_loop if that is an `async def`, and otherwise in a thread of its own."""

    def __init__(self, role: Role, signal: Signal, role_loop: asyncio.AbstractEventLoop) -> None:
        self._role, self._signal, self._role_loop = role, signal, role_loop
        self._bus_loop = asyncio.get_running_loop()
        self._task: asyncio.Task[None] | None = None
        self.account = Account()
        self.ended: asyncio.Future[Ending] = self._bus_loop.create_future()

    def start(self, given: Input, on_begin: Callable[[], None]) -> None:
        """Has on_begin called when the role begins, since it may wait its turn behind a role that blocks."""

        def begin() -> object:
            if self.account.cancelled.is_set():
                raise asyncio.CancelledError
            _call_on(self._bus_loop, on_begin)
            return self._role.handler(*self._arguments(given))

        if inspect.iscoroutinefunction(self._role.handler):
            _call_on(self._role_loop, self._create_task, begin)
            return
        try:
            # A daemon, so that a role that ignores its cancel cannot keep the process from exiting.
            threading.Thread(target=self._run, args=(begin,), name="rondo-role", daemon=True).start()
        except RuntimeError as error:
            self.end(_failure(error))

    def cancel(self) -> None:
        self.account.cancelled.set()
        # A turn later, since a task that is cancelled before it begins runs none of its code.
        _call_on(self._role_loop, self._role_loop.call_soon, lambda: self._task and self._task.cancel())

    def _arguments(self, given: Input) -> tuple[list[Message], Step]:
        s = self._signal
        chain = given.chain
        if s.sees:
            newest = {role: i for i, (role, *_) in enumerate(chain) if role in s.sees}
            chain = [chain[i] for i in sorted(newest.values())]
        messages = [Message(role, text, json.loads(meta or "{}"), at) for role, text, meta, at in chain]
        return messages, Step(
            *(s.thread, s.workflow, s.role, s.step, s.attempt, s.round, s.max_rounds),
            prompt=given.prompt,
            schema=json.loads(given.schema or "null"),
            options=json.loads(given.options or "{}"),
            last_error=s.last_error,
            interrupted=s.interrupted,
            traceparent=s.traceparent,
            notes=s.notes,
            inputs=_inputs.parse(given.inputs),
            item=json.loads(given.item or "null"),
            index=s.index if given.item else None,
            _account=self.account,
        )

    def _run(self, begin: Callable[[], object]) -> None:
        try:
            result = begin()
            if inspect.isawaitable(result):  # A plain wrapper around an async role.
                _call_on(self._role_loop, self._create_task, lambda: result)
            else:
                self.end(self._accept(result))
        except BaseException as error:  # Even sys.exit fails only the attempt.
            self.end(_failure(error))

    def _create_task(self, begin: Callable[[], Any]) -> None:
        self._task = self._role_loop.create_task(self._run_async(begin))
        if self.account.cancelled.is_set():
            self.cancel()

    async def _run_async(self, begin: Callable[[], Any]) -> None:
        _in_role.set(True)
        try:
            self.end(self._accept(await begin()))
        except BaseException as error:
            self.end(_failure(error))

    def _accept(self, result: object) -> Ending:
        if not isinstance(result, Result):
            raise TypeError(
                f"role {self._role.name!r} returned a {type(result).__name__}; it must return Result(content, meta)"
            )
        if result.usage is not None:
            self.account.spent.append(result.usage)
        return Ending(*encode_result(result))

    def end(self, ending: Ending) -> None:
        def keep_first() -> None:
            if not self.ended.done():
                self.ended.set_result(ending)

        _call_on(self._bus_loop, keep_first)


@contextlib.contextmanager
def exits_contained(loop: asyncio.AbstractEventLoop) -> Iterator[None]:
    """Has sys.exit, in a task that a role starts, fail that task. Asyncio would end the whole loop."""
    previous: Any = loop.get_task_factory()

    async def contained(coroutine: Coroutine[Any, Any, Any]) -> Any:
        try:
            return await coroutine
        except SystemExit as error:
            raise RuntimeError(f"a task called sys.exit({error.code!r})") from error

    def create_task(loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
        outer = contained(coroutine) if _in_role.get() else coroutine
        task = previous(loop, outer, **options) if previous else asyncio.Task(outer, loop=loop, **options)
        if outer is not coroutine:  # It is never awaited if the task is cancelled before it begins.
            task.add_done_callback(lambda _: coroutine.close())
        return task

    loop.set_task_factory(create_task)
    try:
        yield
    finally:
        if loop.get_task_factory() is create_task:
            loop.set_task_factory(previous)


def _call_on(loop: asyncio.AbstractEventLoop, function: Callable[..., object], *args: object) -> None:
    with contextlib.suppress(RuntimeError):  # The loop is closed, so nobody waits any more.
        loop.call_soon_threadsafe(function, *args)


def _failure(error: BaseException) -> Ending:
    # The cause comes first, since a list of steps shows only an error's first line.
    trace = traceback.TracebackException.from_exception(error)
    trace.stack[:] = [frame for frame in trace.stack if frame.filename != __file__] or trace.stack
    cause = "".join(trace.format_exception_only()).strip().removeprefix(Busy.__module__ + ".")
    outcome = next((name for kind, name in _OUTCOMES.items() if isinstance(error, kind)), "failed")
    wait = error.retry_after if isinstance(error, Busy | Quota) else 0
    wait_ms = int(min(wait, 1e9) * 1000) if isinstance(wait, int | float) and wait > 0 else 0
    return Ending(outcome=outcome, error=f"{cause}\n\n{''.join(trace.format())}".strip(), retry_after_ms=wait_ms)

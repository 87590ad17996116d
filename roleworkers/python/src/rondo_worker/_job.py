"""One dispatch, from its signal until its result is in the log."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

from nats.aio.msg import Msg

from ._bus import Bus, BusError
from ._call import Call, Ending, Input
from ._connect import log
from ._store import Missing, Store
from ._threads import ThreadCache
from ._wire import MAX_OUTPUT, Fields, Signal, encode, ends

# A role that ends sooner needs no subscription, and no further read of the log.
_WATCH_AFTER = 0.01
# A role that was told to stop keeps its slot for this long. It is short because a thread cannot be interrupted.
_STOP_GRACE = 1


class Shared(NamedTuple):
    """What all jobs of a worker use."""

    worker: str
    bus: Bus
    store: Store
    threads: ThreadCache
    spawn: Callable[[Coroutine[Any, Any, None]], object]


class Job:
    def __init__(self, shared: Shared, signal: Signal, call: Call) -> None:
        self._worker, self._bus, self._store, self._threads, self._spawn = shared
        self._signal, self._call = signal, call
        self._holder_subject = f"{self._bus.prefix}.holder.{signal.thread}.{signal.dispatch}"
        self._loop = asyncio.get_running_loop()
        self._held_since: float | None = None
        self._started_at = 0
        self._timers: list[asyncio.TimerHandle] = []
        self._stop_reason: Ending | None = None
        self._left_running = False
        self._grace_over: asyncio.Future[Ending] = self._loop.create_future()
        self._result = b""
        self._closed = asyncio.Event()

    async def run(self, ack: str) -> None:
        """Does all that takes a slot: claims the dispatch, runs the role and stores the result."""
        won = await self._bus.retry("claim a step", lambda: self._store.claim(self._signal, self._worker))
        await self._bus.send(ack, b"+ACK")
        if not won:
            self._closed.set()
            return
        self._held_since = time.monotonic()
        given = await self._bus.retry("read a step's input", self._read_input)
        if self._closed.is_set():
            return
        ending = self._stop_reason or (given if isinstance(given, Ending) else await self._run_role(given))
        if self._left_running and self._closed.is_set():
            return  # Nobody waits for a report, so the late one gives all.
        self._result = await self._encode(ending, still_running=self._left_running)
        await self._bus.retry("store a result", lambda: self._bus.put(self._signal.reply, self._result))

    async def hold(self) -> None:
        """Returns when the log has closed the dispatch."""
        await self._closed.wait()
        self._held_since = None
        await self._bus.forget(self._holder_subject)

    async def report_late(self) -> None:
        """Waits for a role that was left running, and reports its result or its further usage, which were paid for."""
        if self._left_running:
            await asyncio.wait([self._call.ended])
            result = await self._encode(self._ending())
            # The subject holds one message, which may still be the first report.
            while not await self._bus.retry("store a result", lambda: self._bus.put(self._signal.reply, result)):
                await asyncio.sleep(0.25)

    def abandon(self) -> None:
        """Stops waiting for a role that was left running, so that what it has spent so far is reported."""
        if self._left_running:
            self._call.end(self._grace_over.result())

    async def _read_input(self) -> Input | Ending:
        signal = self._signal
        try:
            blobs = signal.prompt, signal.schema, signal.options, signal.item
            prompt, schema, options, item = [await self._store.fetch(signal.thread, b) for b in blobs]
            inputs = await self._store.fetch_shared(signal.thread, signal.inputs)
            chain = await self._threads.get(signal.thread).chain(signal)
            given: Input | Ending = Input(chain, prompt, schema, options, inputs, item)
        except Missing as error:
            given = Ending(outcome="failed", error=str(error))
        await self._check_log()
        return given

    async def _run_role(self, given: Input) -> Ending:
        self._started_at = _now()
        self._timers.append(self._loop.call_later(_WATCH_AFTER, lambda: self._spawn(self.watch())))
        self._call.start(given, self._start_timeout)
        await asyncio.wait([self._call.ended, self._grace_over], return_when=asyncio.FIRST_COMPLETED)
        for timer in self._timers:
            timer.cancel()
        if self._call.ended.done():
            return self._ending()
        log.warning("role %r ignores its cancel, and is left running", self._signal.role)
        self._left_running = True
        return self._grace_over.result()

    def _ending(self) -> Ending:
        """Gives the reason for a stop in place of the error that it caused. A result is kept."""
        ending = self._call.ended.result()
        return self._stop_reason if self._stop_reason and ending.outcome else ending

    def _start_timeout(self) -> None:
        if (seconds := self._signal.timeout_ms / 1000) > 0:
            error = f"timed out after {seconds:g}s; raise the timeout if it needs longer"
            self._timers.append(self._loop.call_later(seconds, self.stop, "failed", error, "timeout"))

    def stop(self, outcome: str, error: str, failure: str = "") -> None:
        """Tells the role to stop, or not to start."""
        if not self._stop_reason and not self._call.ended.done():
            self._stop_reason = Ending(outcome=outcome, error=error, failure=failure)
            self._call.cancel()
            self._timers.append(self._loop.call_later(_STOP_GRACE, self._grace_over.set_result, self._stop_reason))

    async def _encode(self, ending: Ending, still_running: bool = False) -> bytes:
        """Returns a Result, after storing its large content."""
        attempt: Fields = {"worker": self._worker, "startedAt": self._started_at or _now(), "endedAt": _now()}
        attempt.update(outcome=ending.outcome, error=ends(ending.error, MAX_OUTPUT), retryAfterMs=ending.retry_after_ms)
        attempt.update(self._call.account.take(), stillRunning=still_running, failure=ending.failure)
        thread = self._signal.thread
        content = await self._bus.retry("store a result", lambda: self._store.put(thread, ending.content))
        meta = await self._bus.retry("store a result", lambda: self._store.put(thread, ending.meta))
        return encode({"content": content, "meta": meta, "attempt": {name: v for name, v in attempt.items() if v}})

    def on_receipt(self) -> None:
        if self._result:
            self._closed.set()

    async def renew(self) -> None:
        if self._held_since:
            await self._store.renew(self._signal, self._holder())

    async def watch(self) -> None:
        """Answers for the dispatch from now on, reads the log, and stores the result again if the queue lost it."""
        if not self._held_since:
            return
        await self._bus.listen(self._holder_subject, self._on_holder_message)
        with contextlib.suppress(BusError):  # The next renewal tries again.
            result = self._result
            await self._check_log()
            if result and not self._closed.is_set():
                await self._bus.put(self._signal.reply, result)

    async def _check_log(self) -> None:
        if await self._threads.get(self._signal.thread).closed(self._signal):
            self._closed.set()
            self.stop("stopped", "the step was cancelled")

    def _holder(self) -> Fields:
        return {"worker": self._worker, "ranMs": int((time.monotonic() - (self._held_since or 0)) * 1000)}

    async def _on_holder_message(self, msg: Msg) -> None:
        if not msg.reply:
            self._spawn(self.watch())
        elif self._held_since:
            live = {"startedAt": self._started_at, "output": self._call.account.output()}
            await self._bus.respond(msg, self._holder() | live)


def _now() -> int:
    return time.time_ns() // 1_000_000

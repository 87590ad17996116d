"""One dispatch, from its signal until its result is in the log."""

from __future__ import annotations

import asyncio
import contextlib
import time
from typing import TYPE_CHECKING

from nats.aio.msg import Msg

from ._bus import BusError, Unavailable
from ._connect import log
from ._pull import Delivery
from ._role import Account
from ._runner import Call, Ending, Role
from ._store import LogWatch, Missing
from ._wire import KEEP_ALIVE, MAX_OUTPUT, Fields, Newer, Signal, encode, ends

if TYPE_CHECKING:
    from ._engine import Engine

# After the bus comes back, every holder has reconnected within this time.
_RECONNECT_TIME = 4
# A holder that was busy or briefly cut off has this long to speak up.
_ASK_TIME = 2
_START_TIME = 0.4  # A new worker waits less, since it rarely starts just as the bus comes back.
_MAX_DELAY = 1  # A signal that took longer from its record to the queue may have been overtaken by a repeat.
_ASK_EVERY = 0.2
# A step that is over in a moment needs none of a holder's duties, so they begin only after a delay.
_ANNOUNCE_RUNNING = 0.01
_ANNOUNCE_WORKING = 1
# A role that ignores its cancel is left behind after this. It is short because a thread cannot be interrupted.
_RETURN_GRACE = 1


class Job:
    def __init__(self, engine: Engine, role: Role, signal: Signal, ack: str) -> None:
        self.signal = signal
        self.due = 0.0  # When a holder's duties begin; 0 while it is still asking who holds the dispatch.
        self.holding: asyncio.Task[None] | None = None
        self._engine, self._role = engine, role
        self._ack = ack  # Of the latest delivery; empty once it is acked.
        self._taken = time.monotonic()
        self._account = Account()
        self._call: Call | None = None
        self._halted: Ending | None = None  # Why the role was told to stop.
        self._timer: asyncio.TimerHandle | None = None
        self._started_at = 0
        self._result = b""  # Set once the role is over.
        self._stored = False  # The result has been in the queue.
        self._settled = False  # The log has closed the dispatch.
        self._dropped = False
        self._hint: asyncio.Event | None = None

    async def run(self, delivery: Delivery) -> None:
        link = self._engine.bus.link
        # A server that was killed forgets its last deliveries, so an old signal may be a repeat and not look like one.
        # A worker that started after that cannot know of it, but meets those signals first.
        old = link is None or (
            delivery.published < link.since and (link.reconnected or time.monotonic() - link.began < _RECONNECT_TIME)
        )
        overtaken = 0 < self.signal.issued_at / 1000 < delivery.published - _MAX_DELAY
        if delivery.redelivered or delivery.late or self.signal.again or overtaken or old:
            found = await self._look(delivery)
            if found == "answered":
                await self._acknowledge()
            if found != "nobody's":  # Unacked, it comes round again, and by then the holder may have died.
                self.drop()
                return
            if delivery.redelivered:
                log.warning("the worker of step %d of thread %s is gone", self.signal.step, self.signal.thread)
                self._settled = True  # No receipt comes for a death.
                await self._deliver(Ending(), {"outcome": "lost", "error": "its worker died"})
                return
        started_at = _now()
        ending = await self._play()
        await self._deliver(ending, self._attempt(ending, self._started_at or started_at))

    async def _look(self, delivery: Delivery) -> str:
        """Finds out what has become of a dispatch that may have been delivered before.

        A result goes from its holder to the queue to the log, so looking in that order misses none.
        """
        engine, began, first = self._engine, time.monotonic(), self._engine.bus.link
        while not self._halted:
            link, now = engine.bus.link, time.monotonic()
            if link is not first:  # Another may have the signal by now, and two who look at once both find nobody.
                break
            try:
                if await engine.store.held(self.signal):
                    break
                if await engine.store.pending(self.signal) or await engine.watch(self.signal).closed(self.signal):
                    return "answered"
                asked_enough = not delivery.redelivered or now - began > _ASK_TIME
                wary = delivery.redelivered or self.signal.again or (link and link.reconnected)
                settling = _RECONNECT_TIME if wary else _START_TIME
                if link and link is engine.bus.link and now - link.began > settling and asked_enough:
                    return "nobody's"
            except Newer:
                break
            except BusError as error:
                engine.bus.complain(f"cannot tell whether a step has run; trying again: {error}")
            await asyncio.sleep(_ASK_EVERY)
        return "held"

    async def _play(self) -> Ending:
        engine, signal = self._engine, self.signal
        engine.announce(self, _ANNOUNCE_WORKING)
        call = None
        while not call and not self._halted:
            try:
                fetch, thread = engine.store.fetch, signal.thread
                prompt = await fetch(thread, signal.prompt)
                texts = prompt, await fetch(thread, signal.schema), await fetch(thread, signal.options)
                call = Call(self._role, signal, await engine.chains.of(signal), texts, self._account)
            except Unavailable:  # An outage is no fault of the role's, so it is waited out.
                pass
            except (BusError, Missing, Newer) as error:
                return self._halted or Ending(outcome="failed", error=str(error))
        if time.monotonic() - self._taken > KEEP_ALIVE:  # We may have been frozen, and the step given to another.
            await self._check(engine.watch(signal))
        if self._halted or not call:
            return self._halted or Ending()
        self._call, self._started_at = call, _now()
        engine.announce(self, _ANNOUNCE_RUNNING)
        if signal.timeout_ms > 0:
            call.on_start = self._start_timer
        engine.runner.start(call)
        ending = await call.ended
        self._call = None
        if self._timer:
            self._timer.cancel()
        engine.announce(self, _ANNOUNCE_WORKING)
        return (self._halted or ending) if ending.outcome else ending  # A result that came late is paid for, and kept.

    def _start_timer(self) -> None:
        seconds = self.signal.timeout_ms / 1000
        error = f"timed out after {seconds:g}s; raise the timeout if it needs longer"
        self._timer = self._engine.loop.call_later(seconds, self.halt, "failed", error)

    def halt(self, outcome: str, error: str) -> None:
        """Tells the role to stop."""
        if self._halted:
            return
        ending = self._halted = Ending(outcome=outcome, error=error)

        def leave_behind() -> None:
            if self._call:
                log.warning("role %r ignores its cancel, and is left running", self.signal.role)
                self._call.end(ending)

        if self._call:
            self._engine.runner.cancel(self._call)
            asyncio.get_running_loop().call_later(_RETURN_GRACE, leave_behind)

    def _attempt(self, ending: Ending, started_at: int) -> Fields:
        account = self._account
        attempt: Fields = {"worker": self._engine.name, "startedAt": started_at, "endedAt": _now()}
        if ending.outcome:
            attempt.update(outcome=ending.outcome, error=ends(ending.error, MAX_OUTPUT))
        if ending.retry_after_ms:
            attempt["retryAfterMs"] = ending.retry_after_ms
        if account.spent:
            attempt["usage"] = {
                "inputTokens": sum(usage.input_tokens for usage in account.spent),
                "outputTokens": sum(usage.output_tokens for usage in account.spent),
                "costUsd": float(sum(usage.cost_usd for usage in account.spent)),
            }
        if output := account.output():
            attempt["output"] = output
        if account.logs:
            attempt["logs"] = account.logs.copy()
        return attempt

    async def _deliver(self, ending: Ending, attempt: Fields) -> None:
        """Puts the result into the queue, however long that takes, and acks."""
        engine, thread = self._engine, self.signal.thread
        while True:
            try:
                fields: Fields = {}
                if ending.content:
                    fields["content"] = await engine.store.put(thread, ending.content)
                if ending.meta:
                    fields["meta"] = await engine.store.put(thread, ending.meta)
                fields["attempt"] = attempt
                self._result = encode(fields)
                await engine.bus.put(self.signal.reply, self._result)
                break
            except BusError as error:
                engine.bus.complain(f"cannot store a result; trying again: {error}")
                await asyncio.sleep(0 if isinstance(error, Unavailable) else 1)
        self._stored = True
        await self._acknowledge()
        if self._settled:
            self.drop()
        else:
            engine.announce(self, KEEP_ALIVE)

    async def adopt(self, ack: str) -> None:
        """Takes over another delivery of the job's signal."""
        self._ack = ack
        if self._stored:
            await self._acknowledge()

    async def _acknowledge(self) -> None:
        ack, self._ack = self._ack, ""
        if ack:
            await self._engine.bus.send(ack, b"+ACK")  # A lost ack is a redelivery, which finds the result.

    async def keep_alive(self) -> None:
        if self._ack:
            await self._engine.bus.send(self._ack, b"+WPI")

    def recorded(self) -> None:
        """Takes a receipt, which can overtake the queue's own acknowledgement."""
        if self._result:
            self._settle()

    def _settle(self) -> None:
        """Notes that the log has closed the dispatch. What a stopped role has to report is delivered all the same."""
        self._settled = True
        if self._stored:
            self.drop()
        elif not self._result:
            self.halt("stopped", "the step was cancelled")

    def drop(self) -> None:
        if not self._dropped:
            self._dropped = True
            self.prompt()
            self._engine.forget(self)

    def prompt(self) -> None:
        """Has a holder check the log now."""
        if self._hint:
            self._hint.set()

    async def hold(self) -> None:
        """Answers for the dispatch, watches the log, and sees that the queue keeps the result."""
        engine, signal = self._engine, self.signal
        subject, watch = f"{engine.bus.prefix}.holder.{signal.thread}.{signal.dispatch}", engine.watch(signal)
        hint = self._hint = asyncio.Event()
        await engine.bus.listen(subject, self._on_question)
        while not self._dropped:  # At first too: a cancel may have come before we listened.
            hint.clear()
            await self._check(watch)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(KEEP_ALIVE):
                    await hint.wait()
        await engine.bus.forget(subject, self._on_question)

    async def _check(self, watch: LogWatch) -> None:
        with contextlib.suppress(BusError, Newer):
            if await watch.closed(self.signal):
                self._settle()
            elif self._stored and not self._dropped:  # It changes nothing unless the queue lost it.
                await self._engine.bus.put(self.signal.reply, self._result)

    async def _on_question(self, msg: Msg) -> None:
        if not msg.reply:
            self.prompt()
        elif not self._dropped:
            holder = {"worker": self._engine.name, "startedAt": self._started_at, "output": self._account.output()}
            await self._engine.respond(msg, holder)


def _now() -> int:
    return time.time_ns() // 1_000_000

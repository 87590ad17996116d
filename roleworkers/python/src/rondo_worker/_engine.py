"""The worker's loop: it makes a job of each signal, and sees them all to their end."""

import asyncio
import contextlib
import os
import secrets
import socket
import time
import weakref
from collections.abc import Coroutine
from functools import partial
from typing import Any

from nats.aio.msg import Msg

from ._bus import Bus
from ._chain import Chains
from ._connect import Dialer, log
from ._job import Job
from ._pull import Delivery, Puller, Slots
from ._runner import Role, Runner
from ._store import LogWatch, Store
from ._wire import KEEP_ALIVE, Fields, Malformed, Newer, Signal, decode, encode, escape, text

_TICK = 0.02
# The last results are in the queue. A moderator has this long to make them safe.
_RECEIPT_WAIT = 2
# After an abort, what was stopped has this long to be reported.
_ABORT_GRACE = 5

Post = tuple[str, str]  # A queue and a role, as subject tokens.


class Engine:
    def __init__(
        self, dialer: Dialer, roles: dict[Post, Role], concurrency: int, role_loop: asyncio.AbstractEventLoop
    ) -> None:
        self.name = f"{socket.gethostname().partition('.')[0]}-{os.getpid()}-{secrets.token_hex(3)}".lower()
        self.loop = asyncio.get_running_loop()
        self.bus = Bus(dialer)
        self.store = Store(self.bus)
        self.chains = Chains(self.store)
        self.runner = Runner(role_loop)
        self._roles, self._concurrency = roles, concurrency
        self._slots = Slots(concurrency)
        self._jobs: dict[tuple[str, int], Job] = {}
        self._watches: weakref.WeakValueDictionary[str, LogWatch] = weakref.WeakValueDictionary()
        self._tasks: set[asyncio.Task[None]] = set()
        self._busy = 0
        self._ticking = False
        self._stopping = asyncio.Event()
        self._aborted = False
        self._over: asyncio.Future[None] = self.loop.create_future()

    async def run(self) -> None:
        for duty in self._serve(), self.bus.stay_connected(self._on_link), self._keep_alive():
            self._spawn(duty)
        try:
            await self._over
        finally:
            self.runner.close()
            while self._tasks:  # Again and again, since the client swallows a cancel that meets it in a publish.
                for task in self._tasks:
                    task.cancel()
                await asyncio.wait(self._tasks, timeout=1)

    def stop(self) -> None:
        """Takes no more steps, and ends run when those in hand are finished."""
        self._stopping.set()

    def abort(self) -> None:
        """Stops the running roles too. Their steps go to other workers at once, and use no attempt."""
        self.stop()
        self._aborted = True
        for job in self._jobs.values():
            job.halt("stopped", "the worker was stopped")
        self.loop.call_later(_ABORT_GRACE, self._end)

    def _end(self, error: BaseException | None = None) -> None:
        if self._over.done():
            return
        if error:
            self._over.set_exception(error)
        else:
            self._over.set_result(None)

    def _spawn(self, duty: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self.loop.create_task(duty)
        self._tasks.add(task)
        task.add_done_callback(self._on_done)
        return task

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._end(error)

    async def _serve(self) -> None:
        bus = self.bus
        await bus.listen(f"{bus.prefix}.receipt.{escape(self.name)}", self._on_receipt)
        for queue in {queue for queue, _ in self._roles}:
            await bus.listen(f"{bus.prefix}.rollcall", partial(self._on_roll_call, queue))
        pulling = {}
        for (queue, token), role in self._roles.items():
            await bus.listen(f"{bus.prefix}.worker.{queue}.{token}", partial(self._on_roll_call, queue))
            puller = Puller(bus, self._slots, queue, token, len(self._roles) == 1, partial(self._take, role))
            pulling[puller] = self._spawn(puller.run())
        await self._stopping.wait()
        for puller, task in pulling.items():
            puller.stop(task)
        await asyncio.wait(pulling.values())
        while self._busy:
            await asyncio.sleep(_TICK)
        deadline = time.monotonic() + _RECEIPT_WAIT
        while self._jobs and time.monotonic() < deadline:
            await asyncio.sleep(_TICK)
        self._end()

    async def _take(self, role: Role, delivery: Delivery) -> None:
        try:
            signal = Signal(delivery.data)
            signal.check(delivery.subject, self.bus.prefix, role.name)
        except Newer as error:
            log.warning("leaving %s for a newer process: %s", delivery.subject, error)
        except Malformed as error:
            log.warning("dropping %s, which cannot be read: %s", delivery.subject, error)
            await self.bus.send(delivery.ack, b"+TERM")
        else:
            key = signal.thread, signal.dispatch
            if key not in self._jobs:
                job = self._jobs[key] = Job(self, role, signal, delivery.ack)
                if self._aborted:
                    job.halt("stopped", "the worker was stopped")
                self._busy += 1
                self._spawn(self._run(job, delivery))
                return
            await self._jobs[key].adopt(delivery.ack)
        self._slots.release()

    async def _run(self, job: Job, delivery: Delivery) -> None:
        await job.run(delivery)
        self._busy -= 1
        self._slots.release()

    def forget(self, job: Job) -> None:
        del self._jobs[job.signal.thread, job.signal.dispatch]

    def watch(self, signal: Signal) -> LogWatch:
        """Returns the watch of the signal's thread, which lasts while anybody keeps it."""
        return self._watches.get(signal.thread) or self._watches.setdefault(signal.thread, LogWatch(self.store))

    def announce(self, job: Job, delay: float) -> None:
        """Sets when a job's duties as a holder begin, unless they have."""
        job.due = time.monotonic() + delay
        if not self._ticking:  # One timer for all jobs costs far less than one for each.
            self._ticking = True
            self.loop.call_later(_TICK, self._tick)

    def _tick(self) -> None:
        self._ticking, now = False, time.monotonic()
        for job in self._jobs.values():
            if job.due and not job.holding and not self._over.done():
                if job.due <= now:
                    job.holding = self._spawn(job.hold())
                else:
                    self._ticking = True
        if self._ticking:
            self.loop.call_later(_TICK, self._tick)

    async def _keep_alive(self) -> None:
        while True:
            await asyncio.sleep(KEEP_ALIVE)
            for job in list(self._jobs.values()):
                await job.keep_alive()

    async def _on_link(self) -> None:
        """Has every job answer for its dispatch as soon as the bus is back, since that is when others ask."""
        for job in list(self._jobs.values()):
            if job.due:
                self.announce(job, 0)
            job.prompt()
            await job.keep_alive()

    async def _on_receipt(self, msg: Msg) -> None:
        with contextlib.suppress(Malformed, Newer, TypeError):
            receipt = decode(msg.data)
            for dispatch in receipt.get("dispatches", ()):
                if job := self._jobs.get((text(receipt, "thread"), dispatch)):
                    job.recorded()

    async def _on_roll_call(self, queue: str, msg: Msg) -> None:
        roles = sorted(role.name for (at, _), role in self._roles.items() if at == queue)
        await self.respond(
            msg, {"id": self.name, "queue": queue, "roles": roles, "concurrency": self._concurrency, "busy": self._busy}
        )

    async def respond(self, request: Msg, answer: Fields) -> None:
        """Answers only into an inbox, so that a request cannot make this process write where its sender may not."""
        if request.reply.startswith("_"):
            await self.bus.send(request.reply, encode({name: value for name, value in answer.items() if value}))

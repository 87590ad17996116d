"""The worker's loop: it makes a job of each signal, and sees them all to their end."""

import asyncio
import contextlib
import os
import random
import secrets
import socket
import time
from collections import Counter
from collections.abc import Coroutine
from functools import partial
from typing import Any

from nats.aio.msg import Msg

from ._bus import Bus
from ._call import Call, Role
from ._connect import Dialer, log
from ._job import Job, Shared
from ._pull import Puller, Slots
from ._store import Store
from ._threads import ThreadCache
from ._wire import RENEW_EVERY, Malformed, Newer, Signal, decode, escape, text

_POLL = 0.02
# At the end the last results are in the queue. A moderator has this long to record them.
_RECEIPT_WAIT = 2
# After an abort, what was stopped has this long to be reported.
_ABORT_GRACE = 5

RoleKey = tuple[str, str]  # A queue and a role, as subject tokens.


class Engine:
    def __init__(
        self, dialer: Dialer, roles: dict[RoleKey, Role], concurrency: int, role_loop: asyncio.AbstractEventLoop
    ) -> None:
        self.loop = asyncio.get_running_loop()
        self._name = f"{socket.gethostname().partition('.')[0]}-{os.getpid()}-{secrets.token_hex(3)}".lower()
        self._bus = Bus(dialer)
        store = Store(self._bus)
        self._shared = Shared(self._name, self._bus, store, ThreadCache(store), self._spawn)
        self._roles, self._concurrency, self._role_loop = roles, concurrency, role_loop
        self._slots = Slots(concurrency)
        self._jobs: dict[tuple[str, int], Job] = {}
        self._unreported: set[Job] = set()  # Those, and the jobs whose role was left running.
        self._tasks: set[asyncio.Task[None]] = set()
        self._running = Counter[RoleKey]()
        self._stopping = asyncio.Event()
        self._aborted = False
        self._over: asyncio.Future[BaseException | None] = self.loop.create_future()

    async def run(self) -> None:
        for duty in self._serve(), self._bus.stay_connected(self._renew), self._keep_renewing():
            self._spawn(duty)
        try:
            if error := await self._over:
                raise error
        finally:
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
            job.stop("stopped", "the worker was stopped")
        self.loop.call_later(_ABORT_GRACE, self._end)

    def _end(self, error: BaseException | None = None) -> None:
        if not self._over.done():
            self._over.set_result(error)

    def _spawn(self, duty: Coroutine[Any, Any, None]) -> None:
        task = self.loop.create_task(duty)
        self._tasks.add(task)
        task.add_done_callback(self._on_done)

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._end(error)

    async def _serve(self) -> None:
        bus, pullers = self._bus, []
        await bus.listen(f"{bus.prefix}.receipt.{escape(self._name)}", self._on_receipt)
        await bus.listen(f"{bus.prefix}.rollcall", partial(self._send_presence, {queue for queue, _ in self._roles}))
        for queue, token in self._roles:
            await bus.listen(f"{bus.prefix}.worker.{queue}.{token}", partial(self._send_presence, {queue}))
            take = partial(self._take, (queue, token))
            pullers.append(Puller(bus, self._slots, queue, token, len(self._roles) == 1, take))
            self._spawn(pullers[-1].run())
        await self._stopping.wait()
        for puller in pullers:
            puller.stopped = True
        # An open pull is waited for, because a signal that is delivered to nobody is stuck until its ack wait ends.
        while self._running.total() or any(puller.reserved for puller in pullers):
            await asyncio.sleep(_POLL)
        for job in self._unreported:
            job.abandon()
        deadline = time.monotonic() + _RECEIPT_WAIT
        while self._unreported and time.monotonic() < deadline:
            await asyncio.sleep(_POLL)
        for job in list(self._jobs.values()):
            await job.renew()
        self._end()

    def _take(self, role_key: RoleKey, msg: Msg) -> None:
        role = self._roles[role_key]
        try:
            signal = Signal(msg.data)
            signal.check(msg.subject, self._bus.prefix, role.name)
        except Newer as error:
            log.warning("leaving %s for a newer process: %s", msg.subject, error)
        except Malformed as error:
            log.warning("dropping %s, which cannot be read: %s", msg.subject, error)
            self._spawn(self._bus.send(msg.reply, b"+TERM"))
        else:
            key = signal.thread, signal.dispatch
            if signal.is_merge:  # It is for a worker that has the thread's files.
                self._spawn(self._bus.send(msg.reply, b'-NAK {"delay":%d}' % random.randrange(10**8, 10**9)))
            elif key not in self._jobs:
                self._jobs[key] = Job(self._shared, signal, Call(role, signal, self._role_loop))
                if self._aborted:
                    self._jobs[key].stop("stopped", "the worker was stopped")
                self._running[role_key] += 1
                self._spawn(self._run_job(role_key, key, msg.reply))
                return
            else:
                self._spawn(self._bus.send(msg.reply, b"+ACK"))
        self._slots.release()

    async def _run_job(self, role_key: RoleKey, key: tuple[str, int], ack: str) -> None:
        job = self._jobs[key]
        self._unreported.add(job)
        await job.run(ack)
        self._running[role_key] -= 1
        self._slots.release()
        await job.hold()
        del self._jobs[key]
        await job.report_late()
        self._unreported.remove(job)

    async def _keep_renewing(self) -> None:
        while True:
            await asyncio.sleep(RENEW_EVERY)
            self._renew()

    def _renew(self) -> None:
        for job in self._jobs.values():
            self._spawn(job.renew())
            self._spawn(job.watch())

    async def _on_receipt(self, msg: Msg) -> None:
        with contextlib.suppress(Malformed, Newer, TypeError):
            receipt = decode(msg.data)
            for dispatch in receipt.get("dispatches", ()):
                if job := self._jobs.get((text(receipt, "thread"), dispatch)):
                    job.on_receipt()

    async def _send_presence(self, queues: set[str], request: Msg) -> None:
        for queue in queues:
            counts = {role.name: self._running[key] for key, role in self._roles.items() if key[0] == queue}
            presence = {"id": self._name, "queue": queue, "roles": sorted(counts), "concurrency": self._concurrency}
            running = {name: count for name, count in counts.items() if count}
            await self._bus.respond(request, presence | {"busy": self._running.total(), "running": running})

"""Pulls signals, and never asks for more than there are free slots, so that a busy worker leaves work to others."""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from nats.aio.msg import Msg

from ._bus import Bus, BusError, status
from ._wire import ACK_WAIT

# How long one request for signals stands. It reserves slots, so where roles share them an idle one must let go soon.
_ALONE = 1.0
_SHARED = 0.25
_CONTESTED = 0.05
_GRACE = 2
_MOST = 512
_CONSUMER_EXISTS = 10148


class Delivery(NamedTuple):
    subject: str
    data: bytes
    ack: str
    redelivered: bool
    published: float
    late: bool
    """It may have lain unread, as in a process that was frozen, and so have gone to another since."""


class Slots:
    """The steps that may run at once. Those who wait are served in turn."""

    def __init__(self, count: int) -> None:
        self.free = count
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def take(self, most: int) -> int:
        taken = 0
        if self.free <= 0:
            self._waiting.append(asyncio.get_running_loop().create_future())
            await self._waiting[-1]
            taken = 1
        more = max(0, min(most - taken, self.free))
        self.free -= more
        return taken + more

    def release(self, count: int = 1) -> None:
        self.free += count
        while self.free > 0 and self._waiting:
            if not (turn := self._waiting.popleft()).done():
                self.free -= 1
                turn.set_result(None)


class Puller:
    """Pulls for one role. Each delivery comes with a slot, which its taker releases."""

    def __init__(
        self, bus: Bus, slots: Slots, queue: str, role: str, alone: bool, take: Callable[[Delivery], Awaitable[None]]
    ) -> None:
        self._bus, self._slots, self._alone, self._take = bus, slots, alone, take
        self._name = f"{role}@{queue}"
        self._filter = f"{bus.prefix}.signal.{queue}.{role}.>"
        self._inbox = f"_INBOX.{secrets.token_hex(11)}."
        self._requests = 0
        self._reply = ""
        self._reserved = 0
        self._backlog = 0
        self._due = 0.0  # By the wall clock, which goes on while a machine sleeps.
        self._overdue = 0  # Signals that may yet come for requests that were given up.
        self._stopping = False

    async def run(self) -> None:
        await self._bus.listen(self._inbox + "*", self._on_message)
        while not self._stopping:
            await self._declare()
            while not self._stopping and await self._fetch():
                pass
            await asyncio.sleep(0.02)  # The consumer may have gone with its server, or with the queue.

    def stop(self, task: asyncio.Task[None]) -> None:
        """Ends run. A request is seen out, because a signal that is delivered to nobody waits out the ack wait."""
        self._stopping = True
        if not self._reply:
            task.cancel()

    async def _declare(self) -> None:
        stream = self._bus.stream("QUEUE")
        config = {
            "durable_name": self._name,
            "filter_subject": self._filter,
            "deliver_policy": "all",
            "ack_policy": "explicit",
            "ack_wait": ACK_WAIT * 10**9,
            "max_ack_pending": -1,
            "max_deliver": -1,
            "max_waiting": 1 << 16,
        }
        request = {"stream_name": stream, "config": config, "action": "create"}
        while not self._stopping:
            try:
                await self._bus.api(f"CONSUMER.CREATE.{stream}.{self._name}.{self._filter}", request)
                return
            except BusError as error:
                if error.code == _CONSUMER_EXISTS:
                    return
                if self._bus.link:
                    self._bus.complain(
                        f"waiting for stream {stream}, which rondo serve or moderator creates if it is missing: {error}"
                    )
                await asyncio.sleep(0.25)

    async def _fetch(self) -> bool:
        """Makes one request, and says whether it ended as it should."""
        expires = _ALONE if self._alone else _SHARED if self._slots.free > 0 else _CONTESTED
        self._reserved = await self._slots.take(_MOST if self._alone else max(min(self._backlog, _MOST), 1))
        self._requests += 1
        self._backlog, self._reply = 0, f"{self._inbox}{self._requests}"
        self._due = time.time() + expires + _GRACE
        try:
            end = self._bus.expect(self._reply, expires + _GRACE)
            subject = f"$JS.API.CONSUMER.MSG.NEXT.{self._bus.stream('QUEUE')}.{self._name}"
            request = b'{"batch":%d,"expires":%d}' % (self._reserved, expires * 1e9)
            if not await self._bus.send(subject, request, self._reply):
                self._bus.resolve(self._reply, None)
            msg = await end
            if msg is not None and status(msg) == "408":
                self._overdue = 0
            elif time.time() >= self._due:
                self._overdue = min(self._overdue + self._reserved, _MOST)
            return msg is not None and status(msg) in ("", "408")
        finally:
            self._slots.release(self._reserved)
            self._reserved, self._reply = 0, ""

    async def _on_message(self, msg: Msg) -> None:
        if not msg.reply.startswith("$JS.ACK."):
            self._bus.resolve(msg.subject, msg)
            return
        tokens = msg.reply.split(".")
        delivered, _, _, published, pending = tokens[4:] if len(tokens) == 9 else tokens[6:11]
        self._backlog = int(pending)
        late = self._overdue > 0 or time.time() >= self._due
        self._overdue = max(self._overdue - 1, 0)
        if self._reserved == 0:  # Its request was given up. It is run all the same, or it would count as a death.
            self._slots.free -= 1
        else:
            self._reserved -= 1
            if self._reserved == 0:
                self._bus.resolve(self._reply, msg)
        await self._take(Delivery(msg.subject, msg.data, msg.reply, delivered != "1", int(published) / 1e9, late))

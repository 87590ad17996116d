"""Pulls signals, and never asks for more than there are free slots, so that a busy worker leaves work to others."""

import asyncio
import json
from collections import deque
from collections.abc import Callable

from nats.aio.msg import Msg

from ._bus import Bus, BusError
from ._wire import ACK_WAIT

# How long one pull stands. It reserves slots, so where roles share them an idle role must give them back soon.
_ONLY_ROLE = 1.0
_SLOTS_FREE = 0.25
_NO_SLOTS_FREE = 0.05
_CONSUMER_EXISTS = 10148
_BATCH_TOO_LARGE = "409 Exceeded MaxRequestBatch of "


class Slots:
    """The steps that may run at once. Those who wait are served in turn."""

    def __init__(self, count: int) -> None:
        self.free = count
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def take(self, most: int) -> int:
        taken = 0
        if not self.free:
            self._waiting.append(asyncio.get_running_loop().create_future())
            await self._waiting[-1]
            taken = 1
        more = min(most - taken, self.free)
        self.free -= more
        return taken + more

    def release(self, count: int = 1) -> None:
        self.free += count
        while self.free > 0 and self._waiting:
            if not (turn := self._waiting.popleft()).done():
                self.free -= 1
                turn.set_result(None)


class Puller:
    """Pulls for one role. Each signal comes with a slot, which its taker releases."""

    def __init__(
        self, bus: Bus, slots: Slots, queue: str, role: str, only_role: bool, take: Callable[[Msg], None]
    ) -> None:
        self._bus, self._slots, self._only_role, self._take = bus, slots, only_role, take
        self._stream, self._name = bus.stream("QUEUE"), f"{role}@{queue}"
        self._filter = f"{bus.prefix}.signal.{queue}.{role}.>"
        self._max_batch = 512
        self._backlog = 0
        self.reserved = 0
        """The slots of the pull that is open."""
        self.stopped = False

    async def run(self) -> None:
        while not self.stopped:
            await self._bus.retry(f"use the stream {self._stream}, which a moderator creates", self._create_consumer)
            try:
                while not self.stopped:
                    await self._pull()
            except BusError:  # The consumer may have gone with its server, or with the queue.
                await asyncio.sleep(0.25)

    async def _create_consumer(self) -> None:
        await self._bus.until_claims_begin()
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
        request = json.dumps({"stream_name": self._stream, "config": config, "action": "create"}).encode()
        try:
            await self._bus.call(f"$JS.API.CONSUMER.CREATE.{self._stream}.{self._name}.{self._filter}", request)
        except BusError as error:
            if error.code != _CONSUMER_EXISTS:
                raise

    async def _pull(self) -> None:
        await self._bus.until_claims_begin()
        expires = _ONLY_ROLE if self._only_role else _SLOTS_FREE if self._slots.free > 0 else _NO_SLOTS_FREE
        wanted = self._max_batch if self._only_role else min(max(self._backlog, 1), self._max_batch)
        self.reserved, self._backlog = await self._slots.take(wanted), 0
        try:
            if self.stopped:
                return
            api = f"$JS.API.CONSUMER.MSG.NEXT.{self._stream}.{self._name}"
            request = {"batch": self.reserved, "expires": int(expires * 1e9)}
            status = await self._bus.call_batch(api, request, self._on_signal)
        finally:
            self._slots.release(self.reserved)
            self.reserved = 0
        if status.startswith(_BATCH_TOO_LARGE):
            self._max_batch = int(status.removeprefix(_BATCH_TOO_LARGE))
        elif status and not status.startswith("408"):
            if not any(routine in status for routine in ("503", "Shutdown", "Leadership Change", "Consumer Deleted")):
                self._bus.warn(f"the server refuses to deliver signals: {status}")
            raise BusError(status)

    def _on_signal(self, msg: Msg) -> None:
        self._backlog = msg.metadata.num_pending
        self.reserved -= 1
        self._take(msg)

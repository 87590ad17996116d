"""Reads and writes what the streams hold: logs, large content, and results on their way."""

import asyncio
import base64
import hashlib
import json
import time
from collections.abc import AsyncIterator

from nats.aio.msg import Msg

from ._bus import Bus, BusError, Unavailable, retry, status
from ._wire import CHUNK_SIZE, MAX_CONTENT, MAX_INLINE, Blob, Event, Fields, Malformed, Newer, Signal, decode, events

_NO_MESSAGE = 10037


class Missing(Exception):
    """A thread, or some of its content, is gone."""


class Store:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus

    async def _last(self, stream: str, subject: str, tries: int = 5) -> tuple[int, bytes] | None:
        # This asks the leader. A direct get on a replica can miss an acknowledged write.
        try:
            answer = await self._bus.api("STREAM.MSG.GET." + self._bus.stream(stream), {"last_by_subj": subject})
        except BusError as error:
            if error.code != _NO_MESSAGE:
                raise
            if stream == "QUEUE" or tries == 1:
                return None
            # It should be there, and a leader that was frozen answers until it learns that it is deposed.
            await asyncio.sleep(0.4)
            return await self._last(stream, subject, tries - 1)
        return answer["message"]["seq"], base64.b64decode(answer["message"].get("data", ""))

    async def _batch(self, subject: str, after: int) -> tuple[list[tuple[int, bytes]], bool]:
        request = {"seq": after + 1, "next_by_subj": subject, "batch": 512, "max_bytes": 2 << 20}
        batch: list[Msg] = []
        api = "$JS.API.DIRECT.GET." + self._bus.stream("LOG")
        end = await self._bus.request(api, json.dumps(request).encode(), batch=batch)
        if end is None or status(end) not in ("204", "404"):
            raise Unavailable("the log does not answer")
        found, before = [], "0"
        for msg in batch:
            # Each message names the one before, which shows up any that a route dropped.
            if not msg.headers or msg.headers.get("Nats-Last-Sequence") != before:
                raise Unavailable("part of a read from the log was lost")
            before = msg.headers["Nats-Sequence"]
            found.append((int(before), msg.data))
        return found, bool(found) and (end.headers or {}).get("Nats-Num-Pending") != "0"

    async def read(self, thread: str, after: int, until: int = 0) -> AsyncIterator[tuple[int, list[Event]]]:
        """Yields the records that follow after, at least up to until or else to the last one acknowledged."""
        subject, doubts = f"{self._bus.prefix}.log.{thread}", 1
        while True:
            batch, more = await retry(self._batch, subject, after)
            for after, data in batch:
                yield after, events(data)
            if until and after >= until:
                return
            if more:
                continue
            last = await self._last("LOG", subject)
            if last is None:
                raise Missing(f"thread {thread} is gone")
            if last[0] <= after:
                if not until or doubts == 5:
                    return
                doubts += 1  # The record at until should be there; see _last.
                await asyncio.sleep(0.4)
                continue
            until = last[0]
            await asyncio.sleep(0.01)  # The replica that answered is behind.

    async def put(self, thread: str, data: bytes) -> str | Fields:
        """Returns text as an envelope holds it, after storing it apart if it is long."""
        if len(data) <= MAX_INLINE:
            return data.decode()
        sha256 = hashlib.sha256(data).hexdigest()
        for chunk, at in enumerate(range(0, len(data), CHUNK_SIZE)):
            subject, piece = f"{self._bus.prefix}.content.{thread}.{sha256}.{chunk}", data[at : at + CHUNK_SIZE]
            # A cluster also says that it has a chunk that it has only proposed, and may never commit.
            while not await self._bus.put(subject, piece) and not await self._last("CONTENT", subject):
                pass
        return {"sha256": sha256, "size": len(data)}

    async def fetch(self, thread: str, blob: Blob) -> str:
        if isinstance(blob, str):
            return blob
        if blob.size > MAX_CONTENT:
            raise Missing(f"the content is over the limit of {MAX_CONTENT >> 20} MiB")
        data = bytearray()
        for chunk in range(-(-blob.size // CHUNK_SIZE)):
            found = await self._last("CONTENT", f"{self._bus.prefix}.content.{thread}.{blob.sha256}.{chunk}")
            if found is None:
                break
            data += found[1]
        if hashlib.sha256(data).hexdigest() != blob.sha256:
            raise Missing(f"thread {thread}: stored content is missing or damaged: {blob.sha256}")
        return data.decode(errors="replace")

    async def held(self, signal: Signal) -> bool:
        """Asks whether a worker holds the dispatch."""
        answer = await self._bus.request(f"{self._bus.prefix}.holder.{signal.thread}.{signal.dispatch}", timeout=2)
        return answer is not None and _is_envelope(answer.data)

    async def pending(self, signal: Signal) -> bool:
        """Says whether the dispatch's result waits in any inbox."""
        found = await self._last("QUEUE", f"{self._bus.prefix}.result.*.{signal.thread}.{signal.dispatch}")
        return found is not None and _is_envelope(found[1])


def _is_envelope(data: bytes) -> bool:
    try:
        decode(data)
    except Newer:
        return True
    except Malformed:
        return False
    return True


class LogWatch:
    """Follows one thread's log for all of a worker's jobs of it, so that a wide fan-out reads each record once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = asyncio.Lock()
        self._from: int | None = None  # The records in (from, to] have been read.
        self._to = 0
        self._read_at = 0.0
        self._ended: set[int] = set()

    async def closed(self, signal: Signal) -> bool:
        """Says whether the log has closed the signal's dispatch, or is gone."""
        asked = time.monotonic()
        async with self._lock:
            if self._from is None or signal.seq < self._from:
                self._from, self._to, self._read_at = signal.seq, signal.seq, 0.0
            if signal.dispatch not in self._ended and self._read_at <= asked:  # A later read serves us too.
                began = time.monotonic()
                try:
                    async for seq, record in self._store.read(signal.thread, self._to):
                        if any(event.type == "thread_deleted" for event in record):
                            return True
                        self._ended.update(event.dispatch for event in record if event.type != "step_dispatched")
                        self._to = seq
                except Missing:
                    return True
                self._read_at = began
            return signal.dispatch in self._ended

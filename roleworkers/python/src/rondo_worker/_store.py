"""Reads and writes what the streams hold: claims, logs and large content."""

import asyncio
import base64
import hashlib
import json
from collections.abc import AsyncIterator

from nats.aio.msg import Msg

from ._bus import Bus, BusError
from ._inputs import KEPT
from ._wire import CHUNK_SIZE, MAX_CONTENT, MAX_INLINE, Blob, Event, Fields, Signal, encode, events, holder_name

_NO_MESSAGE = 10037
_WRONG_LAST_SEQUENCE = 10071


class Missing(Exception):
    """A thread, or some of its content, is gone."""


class Store:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._shared: dict[str, str] = {}  # By hash, the one that was used last at the end.

    async def _last(self, stream: str, subject: str, tries: int = 5, at_least: int = 0) -> tuple[int, bytes] | None:
        """Asks the stream's leader for a subject's newest message. A replica can miss an acknowledged write."""
        api, request = "$JS.API.STREAM.MSG.GET." + self._bus.stream(stream), {"last_by_subj": subject}
        for tried in range(tries):
            if tried:  # It should be there, and a leader that was frozen answers until it learns that it is deposed.
                await asyncio.sleep(0.4)
            try:
                message = (await self._bus.call(api, json.dumps(request).encode()))["message"]
                if message["seq"] >= at_least:
                    return message["seq"], base64.b64decode(message.get("data", ""))
            except BusError as error:
                if error.code != _NO_MESSAGE:
                    raise
        return None

    def _claim_subject(self, signal: Signal) -> str:
        return f"{self._bus.prefix}.claim.{signal.thread}.{signal.dispatch}"

    async def claim(self, signal: Signal, worker: str) -> bool:
        """Claims a dispatch, and says whether the claim is this worker's."""
        await self._bus.until_claims_begin()
        subject, headers = self._claim_subject(signal), {"Nats-Expected-Last-Subject-Sequence": "0", "Nats-TTL": "10m"}
        try:
            await self._bus.call(subject, encode({"worker": worker}), headers)
        except BusError as error:
            # The claim that is there can be our own, from a try whose answer was lost.
            if error.code == _WRONG_LAST_SEQUENCE and (found := await self._last("CLAIMS", subject, tries=1)):
                return holder_name(found[1]) == worker
            raise
        return True

    async def renew(self, signal: Signal, holder: Fields) -> None:
        await self._bus.send(self._claim_subject(signal), encode(holder), {"Nats-TTL": "10m"})

    async def last_seq(self, thread: str, at_least: int = 0) -> int:
        """Returns the sequence of a thread's newest record."""
        if found := await self._last("LOG", f"{self._bus.prefix}.log.{thread}", at_least=at_least):
            return found[0]
        raise Missing(f"the log of thread {thread} is missing or cut short")

    async def read(self, thread: str, after: int, until: int) -> AsyncIterator[tuple[int, list[Event]]]:
        """Yields the sequence and the events of each record in (after, until]."""
        api, subject = "$JS.API.DIRECT.GET." + self._bus.stream("LOG"), f"{self._bus.prefix}.log.{thread}"
        while after < until:
            batch, previous = list[Msg](), "0"
            request = {"seq": after + 1, "next_by_subj": subject, "batch": 512, "max_bytes": 2 << 20}
            await self._bus.call_batch(api, request, batch.append)
            if not batch:
                await self.last_seq(thread, until)
                raise BusError("the server that answered is behind on the log")
            for msg in batch:
                # Each message names the one before, which shows up any that a route dropped.
                if not msg.headers or msg.headers.get("Nats-Last-Sequence") != previous:
                    raise BusError("part of a read from the log was lost")
                previous = msg.headers["Nats-Sequence"]
                if (after := int(previous)) > until:
                    return
                yield after, events(msg.data)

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

    async def fetch_shared(self, thread: str, blob: Blob) -> str:
        """Is fetch for text that many steps are given."""
        if isinstance(blob, str):
            return blob
        text = self._shared.pop(blob.sha256, None) or await self.fetch(thread, blob)
        text = self._shared.setdefault(blob.sha256, text)
        if len(self._shared) > KEPT:
            del self._shared[next(iter(self._shared))]
        return text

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

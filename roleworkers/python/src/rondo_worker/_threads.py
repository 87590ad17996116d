"""Caches what the worker has read of each thread's log, so that a step reads only the records that are new."""

import asyncio
from collections import OrderedDict

from ._store import Missing, Store
from ._wire import Signal, WireMessage

_CACHED_BYTES = 64 << 20
_THREAD_OVERHEAD = 4096
_MESSAGE_OVERHEAD = 256
_DISPATCH_OVERHEAD = 128

# Role, content, meta as JSON, timestamp. Each step parses the meta anew, so no role sees another's changes to it.
Fetched = tuple[str, str, str, int]


class ThreadLog:
    """One thread's chain, and which of its dispatches are closed."""

    def __init__(self, store: Store, thread: str) -> None:
        self._store, self._thread = store, thread
        self._lock = asyncio.Lock()
        self._chain: list[Fetched] = []
        self._chain_seq = 0  # The chain has all messages up to this record.
        self._chain_size = 0
        self._closed_at: dict[int, int] = {}  # The record that closed each dispatch, of those in (from, to].
        self._deleted_at = self._from = self._to = 0

    def size(self) -> int:
        return _THREAD_OVERHEAD + self._chain_size + len(self._closed_at) * _DISPATCH_OVERHEAD

    async def chain(self, signal: Signal) -> list[Fetched]:
        """Returns the chain that a signal's role is given."""
        if signal.last is None:
            return []
        async with self._lock:
            for _ in range(2):
                new = [signal.last] if len(self._chain) == signal.round else await self._messages(signal.seq)
                if len(self._chain) + len(new) == signal.round + 1:
                    added = [await self._fetch(message) for message in new]
                    self._chain, self._chain_seq = self._chain + added, signal.seq
                    self._chain_size += sum(len(text) + len(meta) + _MESSAGE_OVERHEAD for _, text, meta, _ in added)
                    return self._chain
                # The cache is no use for a thread that was removed and imported again.
                self._chain, self._chain_seq, self._chain_size = [], 0, 0
        raise Missing(f"the log of thread {self._thread} lacks some of the {signal.round + 1} messages of its chain")

    async def _messages(self, until: int) -> list[WireMessage]:
        records = self._store.read(self._thread, self._chain_seq, until)
        return [event.message async for _, events in records for event in events if event.message]

    async def _fetch(self, message: WireMessage) -> Fetched:
        content = await self._store.fetch(self._thread, message.content)
        return message.role, content, await self._store.fetch(self._thread, message.meta), message.timestamp

    async def closed(self, signal: Signal) -> bool:
        """Says whether the log has closed the signal's dispatch, or is gone."""
        try:
            last = await self._store.last_seq(self._thread)
            if last <= signal.seq:
                return False
            async with self._lock:
                if not self._to or signal.seq < self._from:
                    self._from = self._to = signal.seq
                async for seq, events in self._store.read(self._thread, self._to, last):
                    self._closed_at |= {event.dispatch: seq for event in events if event.type != "step_dispatched"}
                    if any(event.type == "thread_deleted" for event in events):
                        self._deleted_at = seq
                    self._to = seq
                return max(self._closed_at.get(signal.dispatch, 0), self._deleted_at) > signal.seq
        except Missing:
            return True


class ThreadCache:
    """Keeps the logs that were used last."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._logs: OrderedDict[str, tuple[ThreadLog, int]] = OrderedDict()
        self._size = 0

    def get(self, thread: str) -> ThreadLog:
        """Returns a thread's log, and counts it at the size that it has now."""
        log, counted = self._logs.pop(thread) if thread in self._logs else (ThreadLog(self._store, thread), 0)
        self._logs[thread] = log, log.size()
        self._size += log.size() - counted
        while self._size > _CACHED_BYTES and len(self._logs) > 1:
            _, (_, size) = self._logs.popitem(last=False)
            self._size -= size
        return log

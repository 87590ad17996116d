"""Caches each thread's chain, so that a step reads only the messages that came since the worker's last one."""

from collections import OrderedDict

from ._store import Missing, Store
from ._wire import Signal, WireMessage

_CACHED_THREADS = 1 << 14
_CACHED_BYTES = 64 << 20
_MESSAGE_OVERHEAD = 256

# Role, content, meta as JSON, timestamp. Each step parses the meta anew, so no role sees another's changes to it.
Fetched = tuple[str, str, str, int]


class _Chain:
    __slots__ = ("messages", "seq", "size")

    def __init__(self) -> None:
        self.messages: list[Fetched] = []
        self.seq = 0  # They are all the messages up to this record.
        self.size = 0


class Chains:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._cache: OrderedDict[str, _Chain] = OrderedDict()
        self._size = 0

    async def of(self, signal: Signal) -> list[Fetched]:
        """Returns the chain that a signal's role is given."""
        if signal.last is None:
            return []
        chain = self._check_out(signal.thread)
        for _ in range(2):
            if len(chain.messages) == signal.round:
                await self._add(chain, signal.thread, signal.last)
            elif len(chain.messages) < signal.round:
                async for seq, record in self._store.read(signal.thread, chain.seq, signal.seq):
                    for event in record:
                        if event.message and seq <= signal.seq:
                            await self._add(chain, signal.thread, event.message)
            chain.seq = signal.seq
            if len(chain.messages) == signal.round + 1:
                self._check_in(signal.thread, chain)
                return chain.messages.copy()
            chain = _Chain()  # The cache is no use for a thread that was removed and imported again.
        raise Missing(
            f"the log of thread {signal.thread} does not have the {signal.round + 1} messages that its signal speaks of"
        )

    async def _add(self, chain: _Chain, thread: str, message: WireMessage) -> None:
        content, meta = await self._store.fetch(thread, message.content), await self._store.fetch(thread, message.meta)
        chain.messages.append((message.role, content, meta, message.timestamp))
        chain.size += len(content) + len(meta) + _MESSAGE_OVERHEAD

    def _check_out(self, thread: str) -> _Chain:
        """Takes a chain out of the cache, so that one job has it to itself."""
        chain = self._cache.pop(thread, None) or _Chain()
        self._size -= chain.size
        return chain

    def _check_in(self, thread: str, chain: _Chain) -> None:
        if thread in self._cache:
            self._check_out(thread)
        self._cache[thread] = chain
        self._size += chain.size
        while len(self._cache) > _CACHED_THREADS or (self._size > _CACHED_BYTES and len(self._cache) > 1):
            self._size -= self._cache.popitem(last=False)[1].size

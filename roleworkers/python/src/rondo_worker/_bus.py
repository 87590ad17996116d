"""A connection that is made again for ever, and requests that ride out the gaps."""

import asyncio
import contextlib
import itertools
import json
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.errors import Error as NatsError

from ._connect import Dialer, Refused, hang_up, log

T = TypeVar("T")
Listener = Callable[[Msg], Awaitable[None]]

_TRY_TIMEOUT = 4
_PATIENCE = 5
_POLL = 0.1
# No such stream, JetStream is unavailable, not enabled yet, and another write is in flight.
_PASSING_CODES = {10059, 10008, 10076, 10164}


class BusError(Exception):
    """The bus refused a request."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


class Unavailable(BusError):
    """The bus gave no answer. A write may have happened all the same."""


class Link:
    """One unbroken stretch of a connection."""

    def __init__(self, client: Client, reconnected: bool) -> None:
        self.client = client
        self.reconnected = reconnected
        self.since = time.time()
        self.began = time.monotonic()
        self.subscriptions: dict[str, Subscription] = {}
        self.subscribing = asyncio.Lock()


class Bus:
    def __init__(self, dialer: Dialer) -> None:
        self.prefix = dialer.prefix
        self.link: Link | None = None
        self._dialer = dialer
        self._loop = asyncio.get_running_loop()
        self._inbox = f"_INBOX.{secrets.token_hex(11)}."
        self._numbers = itertools.count()
        self._listeners: dict[str, list[Listener]] = {self._inbox + "*": [self._on_answer]}
        self._waiting: dict[str, tuple[asyncio.Future[Msg | None], float, list[Msg] | None]] = {}
        self._complained: dict[str, float] = {}

    def stream(self, name: str) -> str:
        return f"{self.prefix.upper()}_{name}"

    def complain(self, message: str) -> None:
        """Logs what keeps the worker from its work, but not at every try."""
        now = time.monotonic()
        self._complained = {said: at for said, at in self._complained.items() if now - at < 60}
        if message not in self._complained:
            self._complained[message] = now
            log.warning("%s", message)

    async def stay_connected(self, on_link: Callable[[], Awaitable[None]]) -> None:
        """Runs until it is cancelled, unless the first connection is refused."""
        reconnected, lost = False, time.monotonic()
        closed = asyncio.Event()

        async def on_closed() -> None:
            closed.set()

        while True:
            try:
                client = await self._dialer.dial(on_closed)
            except ConnectionError as error:
                if isinstance(error, Refused) and not reconnected and not self._dialer.embedded:
                    raise
                if not reconnected or time.monotonic() - lost > 2:  # A hand-over of the bus is routine.
                    self.complain(f"waiting for the bus: {error}")
                await asyncio.sleep(_POLL if self._dialer.embedded else 0.25)
                continue
            try:
                self.link = Link(client, reconnected)
                for subject in list(self._listeners):
                    await self._align(subject)
                log.info("connected to the bus")
                await on_link()
                while client.is_connected:
                    closed.clear()
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(_POLL):
                            await closed.wait()
                    self._expire(time.monotonic())
            finally:
                self.link = None
                self._expire(float("inf"))
                self._dialer.note_cluster(client)
                await hang_up(client)
            reconnected, lost = True, time.monotonic()

    async def listen(self, subject: str, listener: Listener) -> None:
        """Subscribes on this connection and on every later one."""
        self._listeners.setdefault(subject, []).append(listener)
        await self._align(subject)

    async def forget(self, subject: str, listener: Listener) -> None:
        self._listeners[subject].remove(listener)
        if not self._listeners[subject]:
            del self._listeners[subject]
            await self._align(subject)

    async def _align(self, subject: str) -> None:
        """Has the connection subscribe to a subject if it has listeners, and otherwise not."""

        async def fan_out(msg: Msg) -> None:
            for listener in self._listeners.get(subject, ()):
                await listener(msg)

        if link := self.link:
            async with link.subscribing:
                with contextlib.suppress(NatsError, OSError):
                    if subject not in self._listeners and subject in link.subscriptions:
                        await link.subscriptions.pop(subject).unsubscribe()
                    elif subject in self._listeners and subject not in link.subscriptions:
                        link.subscriptions[subject] = await link.client.subscribe(subject, cb=fan_out)

    async def send(self, subject: str, data: bytes = b"", reply: str = "") -> bool:
        """Publishes now or never, and says which."""
        if self.link is None:
            return False
        try:
            await self.link.client.publish(subject, data, reply)
        except (NatsError, OSError):
            return False
        return True

    def expect(self, reply: str, timeout: float, batch: list[Msg] | None = None) -> asyncio.Future[Msg | None]:
        """Returns the answer to come on reply, which is None after the timeout or if the link breaks."""
        answer: asyncio.Future[Msg | None] = self._loop.create_future()
        self._waiting[reply] = answer, time.monotonic() + timeout, batch
        return answer

    def resolve(self, reply: str, msg: Msg | None) -> None:
        if (waiting := self._waiting.pop(reply, None)) and not waiting[0].done():
            waiting[0].set_result(msg)

    def _expire(self, now: float) -> None:
        # One sweep for all requests costs far less than a timer for each.
        for reply in [reply for reply, (_, deadline, _) in self._waiting.items() if deadline <= now]:
            self.resolve(reply, None)

    async def _on_answer(self, msg: Msg) -> None:
        waiting = self._waiting.get(msg.subject)
        if waiting and waiting[2] is not None and not status(msg):
            waiting[2].append(msg)
        else:
            self.resolve(msg.subject, msg)

    async def request(
        self, subject: str, data: bytes = b"", timeout: float = _TRY_TIMEOUT, batch: list[Msg] | None = None
    ) -> Msg | None:
        """Returns the answer, or None if none comes in time. With a batch, that is the status that ends it."""
        link, reply = self.link, f"{self._inbox}{next(self._numbers)}"
        answer = self.expect(reply, timeout, batch)
        if not await self.send(subject, data, reply):
            self.resolve(reply, None)
            raise Unavailable("the bus is not connected")
        msg = await answer
        if msg is None and self.link is not link:
            raise Unavailable("the connection to the bus broke")
        return msg

    async def call(self, subject: str, data: bytes) -> dict[str, Any]:
        """Makes one request that JetStream answers."""
        msg = await self.request(subject, data)
        if msg is None or status(msg):
            raise Unavailable("JetStream does not answer")
        try:
            answer: dict[str, Any] = json.loads(msg.data.decode())
            error = answer.get("error")
        except (ValueError, AttributeError):
            raise Unavailable(f"the answer on {subject} was not from JetStream") from None
        if error:
            code, words = error.get("err_code", 0), error.get("description", "")
            passing = code in _PASSING_CODES or error.get("code") == 429 or "offline" in words or "closed" in words
            raise (Unavailable if passing else BusError)(words, code)
        return answer

    async def api(self, endpoint: str, request: dict[str, Any]) -> dict[str, Any]:
        return await retry(self.call, "$JS.API." + endpoint, json.dumps(request).encode())

    async def put(self, subject: str, data: bytes) -> bool:
        """Stores data on a subject that holds one message at most, and says whether this call was the one to."""
        try:
            await retry(self.call, subject, data)
        except BusError as error:
            if error.code != 10077 or "maximum messages per subject exceeded" not in str(error):
                raise
            return False
        return True


async def retry(operation: Callable[..., Awaitable[T]], *args: object) -> T:
    """Repeats an operation for a few seconds while the bus is unavailable."""
    began, wait = time.monotonic(), 0.002
    while True:
        try:
            return await operation(*args)
        except Unavailable:
            if time.monotonic() - began > _PATIENCE:
                raise
        await asyncio.sleep(wait)
        wait = min(2 * wait, 0.25)


def status(msg: Msg) -> str:
    """Returns the code of a message that the server made up, or ""."""
    return msg.headers.get("Status", "") if msg.headers and not msg.data else ""

"""A connection to the bus that is made again whenever it breaks, and the requests that go over it."""

import asyncio
import contextlib
import json
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.errors import Error as NatsError

from ._connect import Dialer, Refused, hang_up, log
from ._wire import Fields, encode

T = TypeVar("T")
Listener = Callable[[Msg], Awaitable[None]]

_TIMEOUT = 4
_POLL = 0.1
# A failure that ends sooner, such as a hand-over of the embedded bus, is not worth a warning.
_WARN_AFTER = 3
# A server that was killed can lose its newest claims. Their holders have this long to renew them.
_CLAIM_DELAY_AT_START = 0.4
_CLAIM_DELAY_AT_RECONNECT = 3


class BusError(Exception):
    """The bus refused a request, or gave no answer. Without an answer, a write may have happened all the same."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


class Bus:
    def __init__(self, dialer: Dialer) -> None:
        self.prefix = dialer.prefix
        self._dialer = dialer
        self._client: Client | None = None
        self._claims_begin = 0.0
        self._listeners: dict[str, Listener] = {}
        self._subscriptions: dict[str, Subscription] = {}
        self._subscribing = asyncio.Lock()
        self._warned: set[str] = set()

    def stream(self, name: str) -> str:
        return f"{self.prefix.upper()}_{name}"

    def warn(self, message: str) -> None:
        """Logs a message at most once a minute."""
        if message not in self._warned:
            self._warned.add(message)
            asyncio.get_running_loop().call_later(60, self._warned.discard, message)
            log.warning("%s", message)

    async def stay_connected(self, on_connect: Callable[[], None]) -> None:
        """Runs until it is cancelled, unless the first connection is refused."""
        lost: float | None = None
        while True:
            try:
                client = await self._dialer.dial()
            except ConnectionError as error:
                if isinstance(error, Refused) and lost is None and not self._dialer.embedded:
                    raise
                if lost is None or time.monotonic() - lost > _WARN_AFTER:
                    self.warn(f"waiting for the bus: {error}")
                await asyncio.sleep(0.25)
                continue
            try:
                self._client, self._subscriptions = client, {}
                self._claims_begin = time.monotonic() + (_CLAIM_DELAY_AT_RECONNECT if lost else _CLAIM_DELAY_AT_START)
                for subject in list(self._listeners):
                    await self._update_subscription(subject)
                log.info("connected to the bus")
                on_connect()
                while client.is_connected:
                    await asyncio.sleep(_POLL)
            finally:
                self._client = None
                self._dialer.note_cluster(client)
                await hang_up(client)
            lost = time.monotonic()

    async def until_claims_begin(self) -> None:
        while not self._client or time.monotonic() < self._claims_begin:
            await asyncio.sleep(_POLL)

    async def listen(self, subject: str, listener: Listener) -> None:
        """Subscribes on this connection and on every later one. A second call for a subject changes nothing."""
        self._listeners[subject] = listener
        await self._update_subscription(subject)

    async def forget(self, subject: str) -> None:
        if self._listeners.pop(subject, None):
            await self._update_subscription(subject)

    async def _update_subscription(self, subject: str) -> None:
        async with self._subscribing:
            listener, subscriptions = self._listeners.get(subject), self._subscriptions
            with contextlib.suppress(NatsError, OSError):
                if not listener and subject in subscriptions:
                    await subscriptions.pop(subject).unsubscribe()
                elif listener and subject not in subscriptions and self._client:
                    subscriptions[subject] = await self._client.subscribe(subject, cb=listener)

    async def send(self, subject: str, data: bytes, headers: dict[str, str] | None = None) -> None:
        """Publishes now or never."""
        if self._client:
            with contextlib.suppress(NatsError, OSError):
                await self._client.publish(subject, data, headers=headers)

    async def respond(self, request: Msg, answer: Fields) -> None:
        """Answers only into an inbox, so that a request cannot make this process write where its sender may not."""
        if request.reply.startswith("_"):
            await self.send(request.reply, encode({name: value for name, value in answer.items() if value}))

    def _connected(self) -> Client:
        if not self._client:
            raise BusError("the bus is not connected")
        return self._client

    async def call(self, subject: str, data: bytes, headers: dict[str, str] | None = None) -> dict[str, Any]:
        """Makes one request that JetStream answers."""
        try:
            msg = await self._connected().request(subject, data, _TIMEOUT, headers=headers)
            answer: dict[str, Any] = json.loads(msg.data)
            refusal = answer.get("error")
        except (NatsError, OSError, ValueError, AttributeError) as error:
            raise BusError(f"JetStream does not answer ({error})") from None
        if refusal:
            raise BusError(refusal.get("description", ""), refusal.get("err_code", 0))
        return answer

    async def call_batch(self, subject: str, request: dict[str, Any], take: Callable[[Msg], None]) -> str:
        """Gives take each message of a batch. Returns the status that ended it, such as "408 Request Timeout".

        The status is empty if the batch was full.
        """
        client = self._connected()
        inbox, answers = client.new_inbox(), asyncio.Queue[Msg]()
        try:
            subscription = await client.subscribe(inbox, cb=answers.put)
            try:
                await client.publish(subject, json.dumps(request).encode(), inbox)
                async with asyncio.timeout(_TIMEOUT):
                    for _ in range(request["batch"]):
                        msg = await answers.get()
                        if msg.headers and "Status" in msg.headers and not msg.data and not msg.reply:
                            return f"{msg.headers['Status']} {msg.headers.get('Description', '')}"
                        take(msg)
                return ""
            finally:
                await subscription.unsubscribe()
        except (NatsError, OSError) as error:
            raise BusError(f"JetStream does not answer ({error!r})") from None

    async def put(self, subject: str, data: bytes) -> bool:
        """Stores data on a subject that holds one message at most, and says whether this call was the one to."""
        try:
            await self.call(subject, data)
        except BusError as error:
            if error.code != 10077 or "maximum messages per subject exceeded" not in str(error):
                raise
            return False
        return True

    async def retry(self, what: str, operation: Callable[[], Awaitable[T]]) -> T:
        """Repeats an operation for as long as the bus fails it."""
        began, wait = time.monotonic(), 0.002
        while True:
            try:
                return await operation()
            except BusError as error:
                if time.monotonic() - began > _WARN_AFTER:
                    self.warn(f"cannot {what}; trying again: {error}")
            await asyncio.sleep(wait)
            wait = min(2 * wait, 0.5)

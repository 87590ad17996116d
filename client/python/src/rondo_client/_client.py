"""The blocking and the async client, which differ only in how they wait."""

import asyncio
import functools
import ssl
import time
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

import httpx
from httpx_sse import EventSource

from . import _calls
from ._follow import Follower
from ._transport import STREAM_TIMEOUT, Request, Retries, RondoError, check, decode, settings
from ._types import Thread, Update

P = ParamSpec("P")
T = TypeVar("T")
H = TypeVar("H", bound=httpx.Client | httpx.AsyncClient)

_BROKEN = "the thread's stream ended early"


def _blocking(call: Callable[P, _calls.Call[T]]) -> Callable[Concatenate["Client", P], T]:
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        steps = call(*args, **kwargs)
        try:
            request = next(steps)
            while True:
                try:
                    answer = self._send(request)
                except RondoError as error:
                    request = steps.throw(error)
                else:
                    request = steps.send(answer)
        except StopIteration as done:
            result: T = done.value
            return result

    method.__name__, method.__doc__ = call.__name__, call.__doc__
    return method


def _awaitable(call: Callable[P, _calls.Call[T]]) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        steps = call(*args, **kwargs)
        try:
            request = next(steps)
            while True:
                try:
                    answer = await self._send(request)
                except RondoError as error:
                    request = steps.throw(error)
                else:
                    request = steps.send(answer)
        except StopIteration as done:
            result: T = done.value
            return result

    method.__name__, method.__doc__ = call.__name__, call.__doc__
    return method


class _Connected(Generic[H]):
    _open: type[H]

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        retry_for: float = 60,
        timeout: float = 60,
        verify: ssl.SSLContext | None = None,
    ) -> None:
        self._http: H = self._open(**settings(url, token, timeout, verify))
        self._retries = functools.partial(Retries, seconds=retry_for, server=self._http.base_url)


class Client(_Connected[httpx.Client]):
    """A client of `rondo serve`, which several Python threads may share.

    `url` is what `rondo url --web` prints, and by default $RONDO_WEB. `token` is by default the
    URL's, or else $RONDO_WEB_TOKEN. While the server is away, a call or a stream is tried again for
    `retry_for` seconds, where that is safe. `timeout` is how long one try waits for an answer.
    """

    _open = httpx.Client

    start = _blocking(_calls.start)
    get = _blocking(_calls.get)
    get_step = _blocking(_calls.get_step)
    threads = _blocking(_calls.threads)
    answer = _blocking(_calls.answer)
    send = _blocking(_calls.send)
    tell = _blocking(_calls.tell)
    cancel = _blocking(_calls.cancel)
    resume = _blocking(_calls.resume)
    fork = _blocking(_calls.fork)
    request = _blocking(_calls.request)

    def follow(self, thread: str, *, until_stopped: bool = False) -> Generator[Update, None, None]:
        """Yields the thread's state now and at each change, until it is complete, or else until it stops."""
        return self._follow(Follower(thread, until_stopped))

    def wait(self, thread: str) -> Thread:
        """Returns the whole thread once it is in any status but running."""
        while True:
            for _ in self._follow(Follower(thread, until_stopped=True, last=0)):
                pass
            if (whole := self.get(thread))["status"] != "running":  # Somebody may have resumed it since.
                return whole

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, request: Request) -> Any:
        retries = self._retries(request)
        while True:
            try:
                return decode(self._http.request(**request.arguments()))
            except (RondoError, httpx.RequestError) as error:
                time.sleep(retries.after(error))

    def _follow(self, follower: Follower) -> Generator[Update, None, None]:
        retries = self._retries(follower.request)
        while True:
            try:
                with self._http.stream(**follower.request.arguments(), timeout=STREAM_TIMEOUT) as response:
                    if not response.is_success:
                        response.read()
                    for event in EventSource(check(response)).iter_sse():
                        retries.reset()
                        if state := follower.take(event):
                            yield state
                        if follower.ended:
                            return
                raise RondoError(_BROKEN)
            except (RondoError, httpx.RequestError) as error:
                time.sleep(retries.after(error))


class AsyncClient(_Connected[httpx.AsyncClient]):
    """Is `Client` for asyncio."""

    _open = httpx.AsyncClient

    start = _awaitable(_calls.start)
    get = _awaitable(_calls.get)
    get_step = _awaitable(_calls.get_step)
    threads = _awaitable(_calls.threads)
    answer = _awaitable(_calls.answer)
    send = _awaitable(_calls.send)
    tell = _awaitable(_calls.tell)
    cancel = _awaitable(_calls.cancel)
    resume = _awaitable(_calls.resume)
    fork = _awaitable(_calls.fork)
    request = _awaitable(_calls.request)

    def follow(self, thread: str, *, until_stopped: bool = False) -> AsyncGenerator[Update, None]:
        """Yields the thread's state now and at each change, until it is complete, or else until it stops."""
        return self._follow(Follower(thread, until_stopped))

    async def wait(self, thread: str) -> Thread:
        """Returns the whole thread once it is in any status but running."""
        while True:
            async for _ in self._follow(Follower(thread, until_stopped=True, last=0)):
                pass
            if (whole := await self.get(thread))["status"] != "running":
                return whole

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _send(self, request: Request) -> Any:
        retries = self._retries(request)
        while True:
            try:
                return decode(await self._http.request(**request.arguments()))
            except (RondoError, httpx.RequestError) as error:
                await asyncio.sleep(retries.after(error))

    async def _follow(self, follower: Follower) -> AsyncGenerator[Update, None]:
        retries = self._retries(follower.request)
        while True:
            try:
                async with self._http.stream(**follower.request.arguments(), timeout=STREAM_TIMEOUT) as response:
                    if not response.is_success:
                        await response.aread()
                    async for event in EventSource(check(response)).aiter_sse():
                        retries.reset()
                        if state := follower.take(event):
                            yield state
                        if follower.ended:
                            return
                raise RondoError(_BROKEN)
            except (RondoError, httpx.RequestError) as error:
                await asyncio.sleep(retries.after(error))

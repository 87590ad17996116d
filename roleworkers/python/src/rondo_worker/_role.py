"""What a role is given, and what it gives back."""

from __future__ import annotations

import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, overload

from ._wire import MAX_OUTPUT, Fields, head, tail

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    Meta_co = TypeVar("Meta_co", covariant=True, default=Any)
else:
    from typing import TypeVar

    Meta_co = TypeVar("Meta_co", covariant=True)

_MAX_LOG_LINES = 32
_NO_META: Any = object()


@dataclass(slots=True)
class Message:
    """One link of a thread's chain. The first has the role `__start__` and the prompt as its content."""

    role: str
    content: str = ""
    meta: dict[str, Any] = field(default_factory=dict)
    timestamp: int = 0
    """Milliseconds since the Unix epoch."""


@dataclass(frozen=True, slots=True)
class Usage:
    """What a role consumed. It counts towards the thread's budget."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0

    def __post_init__(self) -> None:
        for name, kind in ("input_tokens", int), ("output_tokens", int), ("cost_usd", int | float):
            value = getattr(self, name)
            if not isinstance(value, kind) or not 0 <= value < 2**40:
                raise ValueError(f"usage.{name} cannot be {value!r}; give a number that is 0 or more")


class Result(Generic[Meta_co]):
    """A role's answer: content for other roles to read, and meta for routing.

    Meta is a dict, a dataclass or a Pydantic model.
    """

    __slots__ = ("content", "meta", "usage")

    @overload
    def __init__(self: Result[dict[str, Any]], content: str = "", *, usage: Usage | None = None) -> None: ...
    @overload
    def __init__(self, content: str, meta: Meta_co, usage: Usage | None = None) -> None: ...
    @overload
    def __init__(self, *, meta: Meta_co, usage: Usage | None = None) -> None: ...
    def __init__(self, content: str = "", meta: Any = _NO_META, usage: Usage | None = None) -> None:
        if not isinstance(content, str):
            raise TypeError(f"content must be a str, not {type(content).__name__}; data goes into meta")
        if usage is not None and not isinstance(usage, Usage):
            raise TypeError(f"usage must be a rondo_worker.Usage, not {type(usage).__name__}")
        self.content = content
        self.meta: Meta_co = {} if meta is _NO_META else meta  # type: ignore[assignment]
        self.usage = usage

    def __repr__(self) -> str:
        return f"Result({self.content!r}, {self.meta!r}, {self.usage!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Result) and all(getattr(self, n) == getattr(other, n) for n in Result.__slots__)


class Account:
    """A role's output, log lines and usage so far. Its threads write here while the worker's reads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._output = ""
        self.cancelled = threading.Event()
        self.logs: list[str] = []
        self.spent: list[Usage] = []

    def write(self, text: str) -> None:
        keep = MAX_OUTPUT + 1  # The extra one lets tail see that something was cut.
        with self._lock:
            self._output = (self._output + text[-keep:])[-keep:]

    def output(self) -> str:
        return self._output and tail(self._output, MAX_OUTPUT)

    def take(self) -> Fields:
        """Returns the fields of an attempt. A later call leaves out the lines and the usage that this one gave."""
        logs, spent = self.logs.copy(), self.spent.copy()
        del self.logs[: len(logs)], self.spent[: len(spent)]
        usage = {
            "inputTokens": sum(each.input_tokens for each in spent),
            "outputTokens": sum(each.output_tokens for each in spent),
            "costUsd": float(sum(each.cost_usd for each in spent)),
        }
        return {"usage": usage if spent else None, "output": self.output(), "logs": logs}


@dataclass(slots=True)
class Step:
    """One call of one role. `thread` and `step` together are a key for making side effects idempotent."""

    thread: str = ""
    workflow: str = ""
    role: str = ""
    step: int = 1
    attempt: int = 1
    round: int = 0
    """What the moderator saw when it chose this role."""
    max_rounds: int = 0
    prompt: str = ""
    """The prompt of a script's call, or of the role in its workflow file."""
    schema: dict[str, Any] | None = None
    """The JSON Schema that the meta must fit."""
    options: dict[str, Any] = field(default_factory=dict)
    """The other options of a script's call."""
    last_error: str = ""
    """Why the attempt before this one failed."""
    interrupted: str = ""
    """Why an earlier run of this step was cut short. It may have left work half done."""
    traceparent: str = ""
    """This attempt's span, as in W3C Trace Context, if traces are on."""
    notes: list[str] = field(default_factory=list)
    """What people have told the thread with `rondo tell`, oldest first."""
    inputs: dict[str, Any] = field(default_factory=dict)
    """The thread's inputs, with the defaults filled in. They are read-only if they are over 64 KiB."""
    item: Any = None
    """The item of a list that this step is run for."""
    index: int | None = None
    """The item's place in that list, from 0. It is None in a step that has no item."""
    _account: Account = field(default_factory=Account, repr=False, compare=False)

    @property
    def cancelled(self) -> threading.Event:
        """Set on a cancel or a timeout. The task of an `async def` role is cancelled too."""
        return self._account.cancelled

    def write(self, text: str) -> int:
        """Adds to the step's live output. `print(..., file=step)` does the same."""
        self._account.write(text)
        return len(text)

    def flush(self) -> None:
        """Does nothing, since live output is not buffered."""

    def log(self, line: str) -> None:
        """Adds a line to the thread's log when the attempt ends. The first 32 are kept."""
        if len(self._account.logs) < _MAX_LOG_LINES:
            self._account.logs.append(head(str(line), MAX_OUTPUT))

    def spend(self, usage: Usage) -> None:
        """Adds to the attempt's usage, which is recorded even if the attempt then fails."""
        if not isinstance(usage, Usage):
            raise TypeError(f"usage must be a rondo_worker.Usage, not {type(usage).__name__}")
        self._account.spent.append(usage)


Handler = Callable[[list[Message], Step], Result[Any] | Awaitable[Result[Any]]]


class Permanent(Exception):
    """A failure that another attempt would only repeat. It fails the step at once."""


class _Limit(Exception):
    retry_after: float = 0

    def __init__(self, message: str = "", retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = float(retry_after or 0)


class Busy(_Limit):
    """A passing rate limit. The step goes again after at least `retry_after` seconds, and uses no attempt."""


class Quota(_Limit):
    """A usage limit. It uses no attempt, and pauses the thread until a resume or for `retry_after` seconds."""


class Misconfigured(Exception):
    """A fault that only a person can mend, such as a wrong key. The thread fails, and can be resumed at this step."""

"""The API's JSON, under the names of its OpenAPI description. Times are milliseconds since the Unix epoch."""

from typing import Any, Literal, NotRequired, TypedDict

Status = Literal["running", "waiting", "paused", "completed", "failed", "cancelled"]


class Limits(TypedDict, total=False):
    maxRounds: int
    maxAgents: int
    concurrency: int
    budget: int
    maxCost: float
    attempts: int
    timeoutMs: int
    deadlineMs: int


class Usage(TypedDict):
    inputTokens: int
    outputTokens: int
    costUsd: float


class Message(TypedDict):
    role: str
    content: str
    meta: Any
    timestamp: int
    failure: NotRequired[str]


class BriefMessage(Message):
    index: int
    size: NotRequired[int]
    """Is set if the content is cut short or the meta left out."""


class Step(TypedDict):
    step: int
    role: str
    label: str
    phase: str
    status: Literal["queued", "running", "waiting", "done", "failed", "skipped"]
    attempts: int
    error: str
    openedAt: int
    kind: NotRequired[str]
    prompt: NotRequired[str]
    schema: NotRequired[Any]
    event: NotRequired[str]
    child: NotRequired[str]
    group: NotRequired[int]
    index: NotRequired[int]
    message: NotRequired[int]
    by: NotRequired[str]
    usage: NotRequired[Usage]
    output: NotRequired[str]


class BriefStep(Step):
    cut: NotRequired[bool]
    """Says that the prompt is cut short."""


class StepDetail(Step):
    round: int
    history: list[dict[str, Any]]
    decision: NotRequired[dict[str, Any]]
    result: NotRequired[Message]


class Summary(TypedDict):
    id: str
    workflow: str
    kind: str
    status: Status
    reason: str
    error: str
    round: int
    maxRounds: int
    phases: list[str]
    usage: Usage
    createdAt: int
    updatedAt: int
    questions: NotRequired[list[int]]
    """The steps that wait for a person."""
    resumeAt: NotRequired[int]
    parent: NotRequired[str]
    calledBy: NotRequired[str]
    by: NotRequired[str]


class _Details(Summary):
    limits: Limits
    logs: list[str]
    inputs: NotRequired[Any]
    output: NotRequired[Any]
    hints: NotRequired[list[str]]
    decisions: NotRequired[list[dict[str, Any]]]
    acts: NotRequired[list[dict[str, Any]]]
    notes: NotRequired[list[dict[str, Any]]]


class Thread(_Details):
    messages: list[Message]
    steps: list[Step]
    result: Any
    version: NotRequired[str]


class Update(_Details):
    """A thread as `follow` gives it, with text over 16 KiB cut."""

    messages: list[BriefMessage]
    steps: list[BriefStep]
    result: NotRequired[Any]
    resultCut: NotRequired[bool]


class Listing(TypedDict):
    threads: list[Summary]
    next: str


class Outcome(TypedDict):
    id: str
    command: NotRequired[str]
    """What makes the thread go on, if it was begun by `rondo run`."""

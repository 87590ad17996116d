"""The API's calls, each written once: it yields requests, and is sent their answers or their errors."""

import uuid
from collections.abc import Generator
from typing import Any, Literal, TypeVar, cast
from urllib.parse import quote

from ._transport import Request, RondoError
from ._types import Limits, Listing, Outcome, Status, StepDetail, Thread

T = TypeVar("T")
Call = Generator[Request, Any, T]


def thread_path(thread: str, rest: str = "") -> str:
    if not thread.strip("."):
        raise ValueError(f"{thread!r} is no thread's ID")
    return f"/threads/{quote(thread, safe='')}{rest}"


def _keyed(path: str, key: str | None, **body: Any) -> Request:
    return Request("POST", path, {**body, "key": key or str(uuid.uuid4())})


def start(
    workflow: str | None = None,
    prompt: str = "",
    *,
    file: str | None = None,
    script: str | None = None,
    args: Any = None,
    key: str | None = None,
    limits: Limits | None = None,
    workspace: Literal["git", "none"] | None = None,
    dialect: Literal["claude", "pi"] | None = None,
) -> Call[str]:
    """Starts a registered or Go workflow, or the text of a file or a script, and returns the thread's ID.

    Starts of one workflow with one key give one thread.
    """
    source = {"workflow": workflow, "file": file, "script": script, "dialect": dialect}
    started = yield _keyed("/threads", key, **source, prompt=prompt, args=args, limits=limits, workspace=workspace)
    return str(started["id"])


def fork(
    thread: str,
    *,
    at: int | None = None,
    content: str | None = None,
    meta: Any = None,
    file: str | None = None,
    script: str | None = None,
    key: str | None = None,
    limits: Limits | None = None,
) -> Call[str]:
    """Starts a thread from the first `at` results of another, and returns its ID."""
    path = thread_path(thread, "/fork")
    forked = yield _keyed(path, key, at=at, content=content, meta=meta, file=file, script=script, limits=limits)
    return str(forked["id"])


def get(thread: str, *, at: int | None = None) -> Call[Thread]:
    """Returns a whole thread, as it is or as it was at a round."""
    return cast(Thread, (yield Request("GET", thread_path(thread), query={"at": at})))


def get_step(thread: str, step: int) -> Call[StepDetail]:
    """Returns a step, with all that it was given and all its attempts."""
    return cast(StepDetail, (yield Request("GET", thread_path(thread, f"/steps/{step:d}"))))


def threads(
    *,
    status: Status | None = None,
    workflow: str | None = None,
    search: str | None = None,
    since: str | None = None,
    where: str | None = None,
    limit: int | None = None,
    before: str | None = None,
) -> Call[Listing]:
    """Returns a page of threads, newest first. Its `next` is the `before` of the next page.

    `search` has words to find, `since` is a duration such as "7d" or a date, and `where` is a condition in CEL.
    """
    filters = {"status": status, "workflow": workflow, "search": search, "since": since, "where": where}
    return cast(Listing, (yield Request("GET", "/threads", query={**filters, "limit": limit, "before": before})))


def answer(thread: str, content: str = "", *, meta: Any = None, step: int | None = None) -> Call[Outcome]:
    """Answers a question. `step` may be left out if only one waits."""
    if step is None:  # With its number, a second try cannot answer the next question.
        now = yield Request("GET", thread_path(thread), query={"brief": True, "last": 0})
        if len(now.get("questions", [])) == 1:
            step = now["questions"][0]
    body = {"content": content, "meta": meta, "step": step}
    post = Request("POST", thread_path(thread, "/answer"), body, repeatable=step is not None)
    try:
        return cast(Outcome, (yield post))
    except RondoError as error:
        if step is None or not post.repeated or error.status != 400:
            raise
        result = (yield from get_step(thread, step)).get("result")
        if result is None or (result["content"], result["meta"] or {}) != (content, meta or {}):
            raise
        return {"id": thread}  # An earlier try arrived.


def send(thread: str, name: str, content: str = "", *, meta: Any = None, key: str | None = None) -> Call[Outcome]:
    """Sends an event. Those with one key count once."""
    return cast(Outcome, (yield _keyed(thread_path(thread, "/send"), key, name=name, content=content, meta=meta)))


def _once(thread: str, act: str, **body: Any) -> Call[Outcome]:
    return cast(Outcome, (yield Request("POST", thread_path(thread, act), body, repeatable=False)))


def tell(thread: str, text: str, *, key: str | None = None) -> Call[Outcome]:
    """Gives the thread's next steps a note. Those with one key count once."""
    return cast(Outcome, (yield _keyed(thread_path(thread, "/tell"), key, text=text)))


def cancel(thread: str) -> Call[Outcome]:
    """Cancels a thread. A second cancel also ends its `finally` role."""
    return _once(thread, "/cancel")


def resume(thread: str, *, limits: Limits | None = None) -> Call[Outcome]:
    """Goes on with a thread that is paused, failed or cancelled."""
    return _once(thread, "/resume", limits=limits)


def request(method: Literal["GET", "POST"], path: str, body: dict[str, Any] | None = None, **query: Any) -> Call[Any]:
    """Makes any other call, by its path below /api. It returns JSON decoded, and anything else as text."""
    return (yield Request(method, path, body, query, repeatable=method == "GET"))

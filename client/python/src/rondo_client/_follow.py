"""Turns the events of a thread's stream, over any number of connections, into its states."""

from typing import Any, cast

from httpx_sse import ServerSentEvent

from ._calls import thread_path
from ._transport import Request, RondoError
from ._types import Update

_GROWING = ("messages", "decisions", "logs", "notes", "acts")


class Follower:
    def __init__(self, thread: str, until_stopped: bool, last: int | None = None) -> None:
        query = {"until": "stopped" if until_stopped else None, "last": last}
        self.request = Request("GET", thread_path(thread, "/events"), query=query)
        self.ended = False
        self._state: dict[str, Any] = {}

    def take(self, event: ServerSentEvent) -> Update | None:
        """Returns the thread's new state, if the event has changed it."""
        old = self._state
        match event.event:
            case "snapshot":
                self._state = event.json()
            case "change":
                change = event.json()
                # A change leaves out a field that has become empty, so only these carry over.
                kept = {"inputs": old["inputs"]} if "inputs" in old else {}
                grown = {name: old[name] + change[name] for name in _GROWING}
                steps = {step["step"]: step for step in old["steps"] + change["steps"]}
                self._state = {**change, **kept, **grown, "steps": list(steps.values())}
            case "end":
                self.ended = True
            case "gone":
                raise RondoError(event.json()["error"], 404)
        return None if self._state == old else cast(Update, self._state)

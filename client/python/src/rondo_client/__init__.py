"""Start, follow and steer Rondo threads through the HTTP API of `rondo serve`."""

from ._client import AsyncClient, Client
from ._transport import RondoError
from ._types import (
    BriefMessage,
    BriefStep,
    Limits,
    Listing,
    Message,
    Outcome,
    Status,
    Step,
    StepDetail,
    Summary,
    Thread,
    Update,
    Usage,
)

__all__ = [
    "AsyncClient",
    "BriefMessage",
    "BriefStep",
    "Client",
    "Limits",
    "Listing",
    "Message",
    "Outcome",
    "RondoError",
    "Status",
    "Step",
    "StepDetail",
    "Summary",
    "Thread",
    "Update",
    "Usage",
]

"""Serve the roles of a Rondo workflow from Python."""

from ._role import Busy, Message, Misconfigured, Permanent, Quota, Result, Step, Usage
from ._worker import Worker

__all__ = ["Busy", "Message", "Misconfigured", "Permanent", "Quota", "Result", "Step", "Usage", "Worker"]

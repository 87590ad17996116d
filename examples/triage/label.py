"""The role "label": picks labels by the words in an issue's title."""

import re

from rondo_worker import Message, Result, Step, Worker

LABELS = {"bug": r"crash|error|fail|panic", "docs": r"docs?\b|readme|typo", "windows": r"windows|powershell"}

worker = Worker("triage")


@worker.role("label")
def label(messages: list[Message], step: Step) -> Result[dict[str, list[str]]]:
    found = [name for name, words in LABELS.items() if re.search(rf"\b({words})", step.inputs["title"], re.IGNORECASE)]
    labels = found or ["question"]
    return Result(", ".join(labels), {"labels": labels})


worker.run()

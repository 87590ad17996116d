"""The worker that `rondo conformance -- python3 conformance.py` checks."""

import asyncio
import re

from rondo_worker import Message, Result, Step, Worker

worker = Worker("conformance")


@worker.role("Probe")
async def probe(messages: list[Message], step: Step) -> Result:
    last = messages[-1]
    if last.content == "fail":
        raise RuntimeError("told to fail")
    if last.content == "chain":
        return Result("\n".join(f"{message.role}={message.content}" for message in messages))
    if sleep := re.fullmatch(r"sleep (\d+)", last.content):
        step.write("sleeping")
        await asyncio.sleep(int(sleep[1]) / 1000)
    return Result(last.content, last.meta)


worker.run()

"""The kill test's role, as perform in main_test.go describes it."""

import asyncio
import hashlib
import os
import secrets
import time
from pathlib import Path

from rondo_worker import Message, Result, Step, Usage, Worker

worker = Worker("relay")


def note(ledger: str, line: str) -> None:
    with Path(ledger).open("a") as file:
        file.write(f"{line} {time.clock_gettime_ns(time.CLOCK_MONOTONIC) // 10**6}\n")


def released() -> bool:
    return Path("release").exists()


async def play(messages: list[Message], step: Step) -> Result:
    legs = messages[0].content.partition("\n")[0].split()
    ms, size = map(int, legs[step.round].split(":"))
    name = 1 + secrets.randbelow(2**39 - 1)
    note("ledger", f"{step.thread} {step.step} {name} {os.environ['KILLTEST_LIFE']}")
    await asyncio.sleep(max(ms, 0) / 1000)
    while ms < 0 and not released():
        await asyncio.sleep(0.1)
    given = hashlib.sha256("|".join(m.content for m in messages).encode()).hexdigest()
    note("reports", str(name))
    usage = Usage(name, 1, name / 2**39)
    return Result(f"{name} {given}\n{'x' * size}", {"more": step.round + 1 < len(legs)}, usage)


worker.role("ping")(play)
worker.role("pong")(play)
worker.run()

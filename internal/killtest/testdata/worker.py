"""The kill test's role, as play in main_test.go describes it."""

import asyncio
import hashlib
import os
import secrets
import time
from pathlib import Path

from rondo_worker import Message, Result, Step, Worker

worker = Worker("relay")


def note(step: Step, name: str) -> None:
    with Path("ledger").open("a") as ledger:
        ledger.write(f"{step.thread} {step.step} {name} {os.environ['KILLTEST_LIFE']} {time.time_ns() // 10**6}\n")


def released() -> bool:
    return Path("release").exists()


async def play(messages: list[Message], step: Step) -> Result:
    legs = messages[0].content.partition("\n")[0].split()
    ms, size = map(int, legs[step.round].split(":"))
    name = secrets.token_hex(12)
    note(step, name)
    await asyncio.sleep(max(ms, 0) / 1000)
    while ms < 0 and not released():
        await asyncio.sleep(0.1)
    given = hashlib.sha256("|".join(m.content for m in messages).encode()).hexdigest()
    return Result(f"{name} {given}\n{'x' * size}", {"more": step.round + 1 < len(legs)})


worker.role("ping")(play)
worker.role("pong")(play)
worker.run()

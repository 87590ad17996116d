"""The worker that roleworkers/sdktest drives. Its twin is roleworkers/typescript/test/roles.mjs."""

import asyncio
import contextlib
import copy
import dataclasses
import os
import sys
import threading
import time
from pathlib import Path

from rondo_worker import Busy, Misconfigured, Permanent, Quota, Result, Usage, Worker

worker = Worker("sdk", concurrency=int(os.environ.get("CONCURRENCY", "8")))
given = []
was_busy = set()


@dataclasses.dataclass
class Verdict:
    approved: bool


@worker.role("act")
def act(messages, step):
    match messages[-1].content:
        case "request":
            print("working", file=step)
            step.log("noted")
            step.spend(Usage(1, 2, 0.25))
            seen = [step.thread, step.workflow, step.role, step.step, step.attempt, step.round, step.max_rounds]
            seen += [step.prompt, step.schema["required"], step.options, step.last_error, messages[0].meta]
            return Result(messages[0].role, {"approved": True, "seen": seen}, Usage(10, 20, 0.5))
        case "told":
            return Result(" ".join([*step.notes, *(m.content for m in messages)]))
        case "item":
            return Result("", {"seen": [step.inputs, step.item, step.index]})
        case "shared":
            given.append(step.inputs)
            with contextlib.suppress(TypeError):
                step.inputs["list"][0]["n"] = 2
            with contextlib.suppress(TypeError):
                step.inputs["list"].reverse()
            last = copy.deepcopy(step.inputs)["list"].pop()
            steps = sum(inputs is step.inputs for inputs in given)
            return Result("", {"steps": steps, "first": step.inputs["list"][0], "copy": last[0]})
        case "typed":
            return Result("typed", Verdict(True))
        case "retry" if step.attempt > 1:
            return Result(step.last_error)
        case "busy" if step.thread in was_busy:
            return Result(f"attempt {step.attempt}")
        case "busy":
            was_busy.add(step.thread)
            raise Busy("slow down", retry_after=0.05)
        case "traceparent":
            return Result(step.traceparent)
        case "permanent":
            raise Permanent("no use")
        case "quota":
            raise Quota("used up", retry_after=3600)
        case "misconfigured":
            raise Misconfigured("no key")
        case "not an error":
            sys.exit(3)
        case "wrong type":
            return "text"
        case "wrong meta":
            return Result("", {"aproved": True})
        case "nan":
            return Result("", {"score": [float("nan")]})
        case "set":
            return Result("", {"tags": {1}})
        case "cycle":
            meta = {}
            meta["self"] = meta
            return Result("", meta)
        case "surrogate":
            return Result("a\ud83d")
        case "huge":
            return Result("x" * ((64 << 20) + 1))
        case "deaf":
            time.sleep(3600)
    step.spend(Usage(output_tokens=7))
    raise ValueError("it broke \ud83d")


@worker.role("wait")
async def wait(messages, step):
    step.write("waiting")
    try:
        await asyncio.sleep(3600)
    finally:
        step.write(", then stopped")


@worker.role("block")
async def block(messages, step):
    with open(step.thread + ".runs", "a") as runs:
        runs.write(step.interrupted + "\n")
    step.spend(Usage(input_tokens=3))
    step.write("blocking")
    while not Path(step.thread + ".go").exists():
        time.sleep(0.02)
    return Result("unblocked", usage=Usage(output_tokens=5))


@worker.role("stray")
async def stray(messages, step):
    async def leave():
        sys.exit("astray")

    async def fail():
        raise ValueError("astray")

    match messages[-1].content:
        case "awaited":
            await asyncio.gather(leave())
        case "thread":
            threading.Thread(target=sys.exit).start()
        case "callback":
            asyncio.get_running_loop().call_soon(sys.exit)
        case "task":
            await asyncio.wait([asyncio.create_task(leave()), asyncio.create_task(fail())])
    await asyncio.sleep(0.05)
    return Result("done")


@worker.role("python")
def echo(messages, step):
    result = Result(messages[-1].content, messages[-1].meta)
    messages[0].meta["spoiled"] = messages[0].meta.pop("maxRounds")
    return result


@worker.agents
def agent(messages, step):
    return Result(f"{len(step.prompt)} {step.options['label']} {len(messages)}", [1, 2] if step.schema else {})


if os.environ.get("SERVE"):
    asyncio.run(worker.serve())
else:
    worker.run()

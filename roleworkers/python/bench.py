"""Compares no-op roles with a bare pull, publish and ack loop.

    RONDO_NATS=$(rondo url) python3 bench.py [STEPS]

Give it a scratch bus. This process fills the queue with threads of ten rounds and stands in for their moderator,
so that only the worker, a child process with 8 slots, is measured.
"""

import asyncio
import contextlib
import os
import secrets
import subprocess
import sys
import threading
import time

import msgpack
import nats
from nats.aio.client import Client
from nats.aio.msg import Msg

from rondo_worker import Message, Result, Step, Worker

SLOTS = 8
ROUNDS = 10
STREAM = "RONDO_QUEUE"
CONTENT = "x" * 256


async def bare(queue: str) -> None:
    js = (await nats.connect(os.environ["RONDO_NATS"])).jetstream()
    signals = await js.pull_subscribe(f"rondo.signal.{queue}.noop.>", f"noop@{queue}", STREAM)

    async def answer(msg: Msg) -> None:
        result = msgpack.packb({"v": 1, "content": CONTENT, "attempt": {"worker": "bare"}})
        await js.publish(msgpack.unpackb(msg.data)["reply"], result)
        await msg.ack()

    while True:
        with contextlib.suppress(TimeoutError):
            await asyncio.gather(*map(answer, await signals.fetch(SLOTS)))


def plain(messages: list[Message], step: Step) -> Result:
    return Result(CONTENT)


async def coroutine(messages: list[Message], step: Step) -> Result:
    return Result(CONTENT)


def child(kind: str, queue: str) -> None:
    def tell_cpu() -> None:
        for _ in sys.stdin:
            print(time.process_time(), flush=True)
        os._exit(0)

    threading.Thread(target=tell_cpu, daemon=True).start()
    if kind == "bare":
        asyncio.run(bare(queue))
    worker = Worker(queue, concurrency=SLOTS, prefix="rondo")
    worker.role("noop")(plain if kind == "def" else coroutine)
    worker.run()


async def fill(nc: Client, queue: str, steps: int) -> None:
    js = nc.jetstream()
    for _ in range(steps // (10 * ROUNDS)):
        threads, sent = ["0" + secrets.token_hex(13)[1:].upper() for _ in range(10)], []
        # A worker takes a thread that has no log for one that was removed.
        record = msgpack.packb({"v": 1, "time": 1, "events": []})
        logged = await asyncio.gather(*(js.publish("rondo.log." + thread, record) for thread in threads))
        for n in range(1, ROUNDS + 1):
            for thread, ack in zip(threads, logged, strict=True):
                signal = {"v": 1, "thread": thread, "workflow": queue, "role": "noop", "seq": ack.seq}
                signal.update(step=n, dispatch=n, attempt=1, round=n - 1, reply=f"rondo.result.{queue}.{thread}.{n}")
                signal["last"] = {"role": "noop", "content": CONTENT, "timestamp": time.time_ns() // 10**6}
                sent.append(js.publish(f"rondo.signal.{queue}.noop.{thread}.{n}", msgpack.packb(signal)))
        await asyncio.gather(*sent)


async def measure(nc: Client, kind: str, steps: int) -> tuple[float, float]:
    queue, warm = "bench-" + secrets.token_hex(4), steps // 10
    seen, marks, done = 0, [], asyncio.Event()

    async def on_result(msg: Msg) -> None:
        nonlocal seen
        thread, dispatch = msg.subject.split(".")[3:]
        attempt = msgpack.unpackb(msg.data)["attempt"]
        receipt = msgpack.packb({"v": 1, "thread": thread, "dispatches": [int(dispatch)]})
        await nc.publish("rondo.receipt." + attempt["worker"], receipt)
        seen += 1
        if seen in (warm, steps):
            marks.append(time.perf_counter())
            print(file=worker.stdin, flush=True)
        if seen == steps or "error" in attempt:
            done.set()

    await fill(nc, queue, steps)
    await nc.subscribe(f"rondo.result.{queue}.>", cb=on_result)
    await nc.flush()
    command, pipe = [sys.executable, __file__, kind, queue], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as worker:
        await asyncio.wait_for(done.wait(), 600)
        cpu = [float(line) for line in worker.communicate()[0].split()]
    await nc.jsm().delete_consumer(STREAM, f"noop@{queue}")
    await nc.jsm().purge_stream(STREAM, subject=f"rondo.*.{queue}.>")
    if seen < steps:
        sys.exit("a step failed")
    return (steps - warm) / (marks[1] - marks[0]), (cpu[1] - cpu[0]) * 1e6 / (steps - warm)


async def main(steps: int) -> None:
    nc, floor = await nats.connect(os.environ["RONDO_NATS"]), None
    for kind in "bare", "def", "async":
        rate, cpu = await measure(nc, kind, steps)
        floor = floor or (rate, cpu)
        ratios = f"{rate / floor[0]:.2f} by rate, {floor[1] / cpu:.2f} by CPU"
        print(f"{kind:5} {rate:6.0f} steps/s {cpu:5.0f} µs CPU/step  {ratios}")
    await nc.close()


if __name__ == "__main__":
    if len(sys.argv) == 3:
        child(*sys.argv[1:])
    else:
        asyncio.run(main(-(-int(sys.argv[1]) // 100) * 100 if len(sys.argv) > 1 else 20_000))

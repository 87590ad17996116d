"""The driver for LangGraph. It takes a database's path, and `channel=list` or `channel=delta`.

Orders, outcomes and the content of a step are those of bench/internal/load.
"""

import base64
import json
import operator
import os
import sys
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, count
from typing import Annotated, Any, TypedDict

from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

DIGITS = 19
gaps: list[float] = []
threads = count(1)


def content(thread: int, rounds: int, size: int) -> str:
    noise = base64.b32encode(os.urandom(size * 5 // 8)).decode()
    return f"{thread:0{DIGITS}}{rounds:0{DIGITS}}{time.time_ns():0{DIGITS}}{noise}"[:size]


def field(text: str, n: int) -> int:
    return int(text[n * DIGITS : (n + 1) * DIGITS])


def extend(messages: list[str], writes: Sequence[list[str]]) -> list[str]:
    return list(chain(messages, *writes))


class ListState(TypedDict):
    """Each checkpoint holds the whole conversation."""

    messages: Annotated[list[str], operator.add]
    rounds: int


class DeltaState(TypedDict):
    """Most checkpoints hold only what is new. This channel is in beta."""

    messages: Annotated[list[str], DeltaChannel(extend)]
    rounds: int


def step(state: Any) -> dict[str, list[str]]:
    last = state["messages"][-1]
    gaps.append((time.time_ns() - field(last, 2)) / 1e6)
    return {"messages": [content(field(last, 0), field(last, 1) + 1, len(last))]}


def route(state: Any) -> str:
    return "step" if len(state["messages"]) <= state["rounds"] else END


def carry_out(graph: Any, order: dict[str, Any]) -> dict[str, Any]:
    begun, rounds, began = count(1), order["rounds"], time.perf_counter()

    def lane(_: int) -> int:
        steps = 0
        while next(begun) <= order["threads"] or time.perf_counter() - began < order["seconds"]:
            thread = next(threads)
            config = {"configurable": {"thread_id": str(uuid.uuid4())}, "recursion_limit": rounds + 1}
            result = graph.invoke({"messages": [content(thread, 0, order["size"])], "rounds": rounds}, config)
            last = result["messages"][-1]
            if (field(last, 0), field(last, 1), len(last)) != (thread, rounds, order["size"]):
                raise RuntimeError(f"thread {thread} of {rounds} rounds gave the wrong result {last[:80]!r}")
            steps += rounds
        return steps

    gaps.clear()
    with ThreadPoolExecutor(order["atOnce"]) as pool:
        total = sum(pool.map(lane, range(order["atOnce"])))
    return {"steps": total, "seconds": time.perf_counter() - began, "gaps": gaps}


def main(database: str, channel: str) -> None:
    state: Any = DeltaState if channel == "channel=delta" else ListState
    builder = StateGraph(state).add_node("step", step).add_edge(START, "step").add_conditional_edges("step", route)
    with SqliteSaver.from_conn_string(database) as saver:
        graph = builder.compile(checkpointer=saver)
        for line in sys.stdin:
            print(json.dumps(carry_out(graph, json.loads(line))), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

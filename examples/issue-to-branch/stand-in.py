"""Plays each agent of issue-to-branch, with no model and no key."""

import json
import re
import sys
from pathlib import Path
from typing import Any


def play(request: dict[str, Any]) -> dict[str, Any]:
    if request["role"] == "plan":  # One task for each sentence of the issue.
        issue = request["messages"][0]["content"]
        tasks = [task.strip() for task in issue.split(".") if task.strip()]
        return {"content": "\n".join(tasks), "meta": {"tasks": tasks}}
    if request["role"] == "coder":
        task = request["inputs"]["task"]
        path = Path(re.sub(r"\W+", "-", task.lower())[:40] + ".txt")
        path.write_text(f"Done: {task}\n", encoding="utf-8")
        return {"content": f"Wrote {path}."}
    return {"content": "It does what the issue asks.", "meta": {"approved": True}}


print(json.dumps(play(json.load(sys.stdin.buffer))))

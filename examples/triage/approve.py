"""Approves the labels of the thread that its argument names. RONDO_WEB and RONDO_WEB_TOKEN say where and as whom."""

import sys

from rondo_client import Client

with Client() as rondo:
    thread = rondo.wait(sys.argv[1])
    for step in thread.get("questions", []):
        rondo.answer(thread["id"], "Looks right", meta={"approved": True}, step=step)
    print("Python client:", *rondo.wait(thread["id"])["output"]["labels"])

"""Runs triage.yaml on a scratch server, and stands in for GitHub and for a chat.

Its arguments are the command that approves. The default is approve.py.
"""

import hmac
import json
import queue
import secrets
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx

from rondo_client import Client
from rondo_client.testing import Server

here = Path(__file__).parent
secret = secrets.token_hex()
notices: queue.Queue[dict[str, str]] = queue.Queue()


class Chat(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        notices.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response_only(204)
        self.end_headers()


def open_issue(address: str, number: int, title: str) -> str:
    """Delivers a webhook as GitHub does, and returns the ID of the thread that it started."""
    body = json.dumps({"action": "opened", "issue": {"number": number, "title": title}}).encode()
    headers = {
        "Content-Type": "application/json",
        "X-GitHub-Event": "issues",
        "X-GitHub-Delivery": f"delivery-{number}",
        "X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest(),
    }
    answer = httpx.post(f"{address}/hooks/triage", content=body, headers=headers, timeout=60, trust_env=False)
    return str(answer.raise_for_status().json()["id"])


chat = HTTPServer(("127.0.0.1", 0), Chat)
threading.Thread(target=chat.serve_forever, daemon=True).start()

with Server({"HOOK_SECRET": secret, "CHAT_URL": f"http://127.0.0.1:{chat.server_port}"}) as server:
    address = server.url.partition("/?")[0]
    server.spawn(sys.executable, here / "label.py")
    server.run("register", here / "triage.yaml")
    token = server.run("token", "add", "triage-desk", "--can", "answer")

    thread = open_issue(address, 7, "Crash on Windows when the path has a space")
    print("The webhook started thread", thread)
    notice = notices.get(timeout=90)
    print("The chat got:", notice["text"], flush=True)

    approve = sys.argv[1:] or [sys.executable, str(here / "approve.py")]
    desk = {**server.env, "RONDO_WEB": address, "RONDO_WEB_TOKEN": token}
    subprocess.run([*approve, notice["thread"]], env=desk, check=True)

    with Client(server.url) as rondo:
        done = rondo.get(thread)
    print(f"The thread is {done['status']}: started by {done['by']}, approved by {done['steps'][-1]['by']}")

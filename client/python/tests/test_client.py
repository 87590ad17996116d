"""Runs against a real `rondo serve`, with the package installed. roleworkers/sdktest does that."""

import asyncio
import inspect
import socket
import socketserver
import threading
import typing
from urllib.parse import urlsplit

import pytest

import rondo_client
from rondo_client import AsyncClient, Client, RondoError

GATE = """
name: gate
inputs: {n: {type: integer, default: 1}}
roles:
  ci: {event: built}
  owner: {human: true, prompt: Ship it, meta: {ok: boolean}}
routes: {START: ci, ci: owner, owner: [{if: meta.ok, to: END}, {to: owner}]}
output: {n: inputs.n}
"""
# Python splits lines at some of these, and server-sent events do not.
TEXT = "é \u0085 \u2028 \r\n\ndata: 🙂"


class Awaited:
    """Makes an AsyncClient look like a Client, so that both pass the same tests."""

    def __init__(self, runner, client):
        self.runner, self.client = runner, client

    def __getattr__(self, name):
        def call(*args, **kwargs):
            result = getattr(self.client, name)(*args, **kwargs)
            return self.iterate(result) if inspect.isasyncgen(result) else self.runner.run(result)

        return call

    def iterate(self, states):
        while state := self.runner.get_loop().run_until_complete(anext(states, None)):
            yield state


@pytest.fixture(params=["blocking", "async"])
def connect(request):
    made = []
    with asyncio.Runner() as runner:

        def connect(*args, **kwargs):
            blocking = request.param == "blocking"
            made.append(Client(*args, **kwargs) if blocking else Awaited(runner, AsyncClient(*args, **kwargs)))
            return made[-1]

        yield connect
        for client in made:
            client.close()


@pytest.fixture
def lossy(rondo_server):
    """The address of a proxy that loses the answer to each POST the first time that it is made."""
    target, seen = urlsplit(rondo_server.url), set()

    class Proxy(socketserver.StreamRequestHandler):
        def handle(self):
            head = list(iter(self.rfile.readline, b"\r\n"))
            size = sum(int(line[15:]) for line in head if line.lower().startswith(b"content-length:"))
            request = b"".join([head[0], b"Connection: close\r\n", *head[1:], b"\r\n", self.rfile.read(size)])
            with socket.create_connection((target.hostname, target.port)) as server:
                server.sendall(request)
                answer = server.makefile("rb").read()
            if request.startswith(b"GET") or request in seen:
                self.wfile.write(answer)
            seen.add(request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{proxy.server_address[1]}/?{target.query}"
        proxy.shutdown()


def test_a_thread_is_steered_and_followed_through_a_crash(rondo_server, connect):
    rondo = connect(rondo_server.url)
    thread = rondo.start(file=GATE, prompt=TEXT, args={"n": 7}, key="one")
    assert rondo.start(file=GATE, key="one") == thread
    states = rondo.follow(thread)
    assert next(states)["messages"][0]["content"] == TEXT

    rondo.cancel(thread)
    assert rondo.wait(thread)["status"] == "cancelled"
    rondo.resume(thread, limits={"maxRounds": 9})
    rondo_server.restart()
    rondo.tell(thread, "a note")
    rondo.send(thread, "built", TEXT)
    asked = next(state for state in states if state.get("questions"))
    with pytest.raises(RondoError, match="ok") as refusal:
        rondo.answer(thread, meta={"ok": "yes"})
    assert refusal.value.status == 400
    rondo.answer(thread, "go", meta={"ok": True}, step=asked["questions"][0])
    *_, last = states
    assert last == rondo.request("GET", f"/threads/{thread}", brief=True)
    assert [message["content"] for message in last["messages"]] == [TEXT, TEXT, "go"]
    assert (last["output"], last["inputs"], last["maxRounds"]) == ({"n": 7}, {"n": 7}, 9)

    fork = rondo.wait(rondo.fork(thread, at=1, content="other"))
    assert (fork["status"], fork["parent"], fork["messages"][1]["content"]) == ("waiting", thread, "other")
    assert [found["id"] for found in rondo.threads(status="completed")["threads"]] == [thread]
    found = rondo.threads(search="OTHER", since="1h", where="inputs.n + 1 == 8")["threads"]
    assert [each["id"] for each in found] == [fork["id"]]
    assert rondo.threads(where="inputs.n > 7")["threads"] == rondo.threads(since="2999-01-01")["threads"] == []

    states = rondo.follow(fork["id"])
    rondo.cancel(next(states)["id"])
    rondo_server.run("rm", fork["id"])
    with pytest.raises(RondoError) as gone:
        list(states)
    assert gone.value.status == 404
    with pytest.raises(RondoError, match="token is missing or wrong"):
        connect(rondo_server.url, "wrong").wait(thread)


def test_an_act_whose_answer_is_lost_takes_effect_once(rondo, lossy, connect):
    unlucky = connect(lossy)
    thread = unlucky.start(file=GATE)
    unlucky.send(thread, "built")
    rondo.wait(thread)
    unlucky.answer(thread, "not yet", meta={"ok": False})
    unlucky.tell(thread, "once")
    now = rondo.wait(thread)
    assert (now["round"], now["questions"], len(now["notes"])) == (2, [3], 1)
    assert [act["act"] for act in now["acts"]].count("send") == 1
    unlucky.fork(thread)
    assert len(rondo.threads()["threads"]) == 2
    with pytest.raises(RondoError, match="may have taken effect"):
        unlucky.cancel(thread)


def test_a_server_that_stays_away_is_an_error_without_the_token(connect):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(RondoError, match="no answer from") as error:
            connect(f"http://127.0.0.1:{closed.getsockname()[1]}/?token=hush", retry_for=0.1).wait("abcd")
    assert error.value.status is None
    assert "hush" not in str(error.value)
    with pytest.raises(ValueError, match="rondo url --web"):
        connect("localhost:7420", "token")


def test_the_types_agree_with_the_description(rondo):
    schemas = rondo.request("GET", "/openapi.json")["components"]["schemas"]
    types = {name: value for name, value in vars(rondo_client).items() if typing.is_typeddict(value)}
    assert "Thread" in types
    for name, declared in types.items():
        assert set(declared.__annotations__) <= set(schemas[name]["properties"]), name
        assert declared.__required_keys__ <= set(schemas[name]["required"]), name
    assert list(typing.get_args(rondo_client.Status)) == schemas["Summary"]["properties"]["status"]["enum"]

"""Names, limits and envelopes of the worker protocol (schemas/README.md)."""

import hashlib
import re
from typing import Any, NamedTuple

import msgpack

VERSION = 1
MAX_CONTENT = 64 << 20
MAX_INLINE = 64 << 10
CHUNK_SIZE = 512 << 10
MAX_OUTPUT = 8 << 10
MAX_DEPTH = 200
ACK_WAIT = 15
RENEW_EVERY = 5
SCRIPT_QUEUE = "~scripts"
AGENT_ROLE = "agent"

Fields = dict[str, Any]

_ULID = re.compile("[0-7][0-9A-HJKMNP-TV-Z]{25}")
_TOKEN = re.compile(r"[\w~-]{1,200}", re.ASCII)
_SHA256 = re.compile("[0-9a-f]{64}")


class Malformed(Exception):
    """Bytes that will never be understood, and can be dropped."""


class Newer(Exception):
    """Data of a later version, which must be left for a newer process."""


class Stored(NamedTuple):
    """Text that is kept apart from its envelope."""

    sha256: str
    size: int


Blob = str | Stored


class WireMessage(NamedTuple):
    """A message of the chain as the bus has it."""

    role: str
    content: Blob
    meta: Blob
    timestamp: int


def escape(name: str) -> str:
    """Turns a name into a subject token."""
    data = name.encode()
    token = re.sub(rb"[^a-z0-9_-]", lambda m: b"~%02X" % m[0][0], data).decode()
    return token if 0 < len(token) <= 96 else "~h" + hashlib.sha256(data).hexdigest()


def encode(fields: Fields) -> bytes:
    data: bytes = msgpack.packb({"v": VERSION, **fields})
    return data


def _unpack(data: bytes) -> Fields:
    try:
        fields = msgpack.unpackb(data, unicode_errors="replace", strict_map_key=False)
    except (ValueError, TypeError, MemoryError) as error:
        raise Malformed(f"it is not MessagePack: {error!r:.200}") from None
    if type(fields) is not dict:
        raise Malformed("it is not a MessagePack map")
    return fields


def decode(data: bytes) -> Fields:
    fields = _unpack(data)
    version = integer(fields, "v")
    if version > VERSION:
        raise Newer(f"protocol version {version}: written by a newer version of Rondo; upgrade rondo-worker")
    if version < 1:
        raise Malformed('it has no format version "v"')
    return fields


def integer(fields: Fields, name: str) -> int:
    value = fields.get(name)
    if type(value) is int:
        return value
    if value is None or (type(value) is float and value.is_integer()):  # JavaScript sends large ones as floats.
        return int(value or 0)
    raise Malformed(f"{name} is not an integer")


def text(fields: Fields, name: str) -> str:
    value = fields.get(name)
    if type(value) is str:
        return value
    if value is None or type(value) is bytes:
        return (value or b"").decode(errors="replace")
    raise Malformed(f"{name} is not a string")


def texts(fields: Fields, name: str) -> list[str]:
    values = fields.get(name) or []
    if type(values) is not list:
        raise Malformed(f"{name} is not a list")
    return [text({name: value}, name) for value in values]


def blob(fields: Fields, name: str) -> Blob:
    value = fields.get(name)
    if type(value) is not dict:
        return text(fields, name)
    stored = Stored(text(value, "sha256"), integer(value, "size"))
    if not _SHA256.fullmatch(stored.sha256) or stored.size <= 0:
        raise Malformed(f"{name} names no stored content")
    return stored


def message(fields: Fields, name: str) -> WireMessage | None:
    value = fields.get(name)
    if value is None:
        return None
    if type(value) is not dict:
        raise Malformed(f"{name} is not a message")
    return WireMessage(text(value, "role"), blob(value, "content"), blob(value, "meta"), integer(value, "timestamp"))


class Signal:
    """The request to run one dispatch of a step."""

    def __init__(self, data: bytes) -> None:
        fields = decode(data)
        self.thread = text(fields, "thread")
        self.workflow = text(fields, "workflow")
        self.role = text(fields, "role")
        self.step = integer(fields, "step")
        self.dispatch = integer(fields, "dispatch")
        self.attempt = integer(fields, "attempt")
        self.round = integer(fields, "round")
        self.max_rounds = integer(fields, "maxRounds")
        self.reply = text(fields, "reply")
        self.seq = integer(fields, "seq")
        self.last = message(fields, "last")
        self.prompt = blob(fields, "prompt")
        self.schema = blob(fields, "schema")
        self.options = blob(fields, "options")
        self.inputs = blob(fields, "inputs")
        self.item = blob(fields, "item")
        self.index = integer(fields, "index")
        self.last_error = text(fields, "lastError")
        self.interrupted = text(fields, "interrupted")
        self.traceparent = text(fields, "traceparent")
        self.notes = texts(fields, "notes")
        self.sees = texts(fields, "sees")
        self.timeout_ms = integer(fields, "timeoutMs")
        files = fields.get("files")
        self.is_merge = type(files) is dict and files.get("merge") is not None

    def check(self, subject: str, prefix: str, role: str) -> None:
        """Refuses a signal that disagrees with its subject, since it could have this worker publish anywhere."""
        end = [self.thread, str(self.dispatch)]
        reply = self.reply.split(".")
        if not (
            _ULID.fullmatch(self.thread)
            and self.dispatch > 0
            and self.round >= 0
            and self.seq >= 0
            and self.role == role
            and subject.split(".")[4:] == end
            and reply[:2] == [prefix, "result"]
            and reply[3:] == end
            and _TOKEN.fullmatch(reply[2])
        ):
            raise Malformed("the signal does not match its subject")


class Event(NamedTuple):
    """As much of a log's event as a worker needs."""

    type: str
    dispatch: int
    message: WireMessage | None


def events(data: bytes) -> list[Event]:
    """Returns the events of a record of any version. Garbage has none, so that it cannot block its thread."""
    try:
        listed = _unpack(data).get("events")
        if type(listed) is not list or any(type(e) is not dict for e in listed):
            return []
        return [Event(text(e, "type"), integer(e, "dispatch"), message(e, "message")) for e in listed]
    except Malformed:
        return []


def holder_name(claim: bytes) -> str:
    try:
        return text(_unpack(claim), "worker")
    except Malformed:
        return ""


def head(words: str, limit: int) -> str:
    """Returns words as valid Unicode, cut to about its first limit bytes."""
    data = words.encode(errors="backslashreplace")
    return data[:limit].decode(errors="ignore") + "…" * (len(data) > limit)


def tail(words: str, limit: int) -> str:
    """Returns words as valid Unicode, cut to about its last limit bytes."""
    data = words.encode(errors="backslashreplace")
    return "…" * (len(data) > limit) + data[-limit:].decode(errors="ignore")


def ends(words: str, limit: int) -> str:
    """Returns words as valid Unicode of at most limit bytes, without its middle."""
    if len(words.encode(errors="backslashreplace")) <= limit:
        return head(words, limit)
    return head(words, limit // 4 - 3) + tail(words, limit * 3 // 4)[1:]

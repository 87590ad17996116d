import asyncio
import dataclasses
import datetime
import enum
import hashlib
import json
import tempfile
import types
import unittest
from pathlib import Path
from typing import Any

import pydantic

from rondo_worker import Result, Usage, Worker, _wire
from rondo_worker._result import encode_result
from rondo_worker._store import Store

VECTORS = json.loads((Path(__file__).parents[3] / "schemas" / "vectors.json").read_text("utf-8"))


def vectors(keys, *kinds):
    return [(v, bytes.fromhex(v["hex"])) for key in keys.split() for v in VECTORS[key] if v["type"] in kinds]


def tidy(value):
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key.replace("_", "").lower(): tidy(item) for key, item in value.items() if item}
    return value


class Vectors(unittest.TestCase):
    def test_escape(self):
        for case in VECTORS["escape"]:
            self.assertEqual(_wire.escape(case["name"]), case["token"])

    def test_reading(self):
        for case, data in vectors("envelopes tolerated", "signal"):
            self.assertEqual(tidy(vars(_wire.Signal(data))), tidy(case["value"] | {"v": 0}))
        for case, data in vectors("envelopes", "record"):
            used = [tidy({key: e.get(key) for key in _wire.Event._fields}) for e in case["value"]["events"]]
            self.assertEqual([tidy(event) for event in _wire.events(data)], used)
        for case, data in vectors("refused", "signal"):
            with self.assertRaises(_wire.Newer if case["error"] == "newer" else _wire.Malformed, msg=case["name"]):
                _wire.Signal(data)

    def test_writing(self):
        for case, data in vectors("envelopes", "result", "holder", "presence"):
            self.assertEqual(_wire.encode(case["value"]), data)

    def test_content(self):
        stored = []

        async def put(_, data):
            stored.append({"size": len(data), "sha256": hashlib.sha256(data).hexdigest()})
            return True

        for case in VECTORS["content"]:
            stored.clear()
            text = case["unit"] * case["times"]
            blob = asyncio.run(Store(types.SimpleNamespace(prefix="p", put=put)).put("thread", text.encode()))
            self.assertEqual(blob, {"sha256": case["sha256"], "size": case["size"]} if case["chunks"] else text)
            self.assertEqual(stored, case["chunks"])


class Level(enum.Enum):
    HIGH = "high"


class Finding(pydantic.BaseModel):
    file_name: str = pydantic.Field(alias="fileName")
    day: datetime.date = datetime.date(2026, 1, 2)
    extra: Any = 2**64


@dataclasses.dataclass
class Review:
    level: Level
    findings: tuple[Finding, ...]


class Meta(unittest.TestCase):
    def test_dataclasses_and_models(self):
        _, meta = encode_result(Result("", Review(Level.HIGH, (Finding(fileName="é"),))))
        want = '{"level":"high","findings":[{"fileName":"é","day":"2026-01-02","extra":18446744073709551616}]}'
        self.assertEqual(meta.decode(), want)

    def test_what_json_would_change_is_refused_by_its_path(self):
        for value in {1: 2}, b"x", float("inf"), Finding, Finding(fileName="", extra=float("nan")):
            with self.assertRaisesRegex((TypeError, ValueError), r"^meta\.a\[0\]"):
                encode_result(Result("", {"a": [value]}))
        with self.assertRaisesRegex(ValueError, "200 levels"):
            encode_result(Result("", json.loads("[" * 201 + "]" * 201)))

    def test_a_long_error_keeps_both_ends(self):
        cut = _wire.ends("first" + "🎻" * 9000 + "last", 8192)
        self.assertRegex(cut, "^first🎻+…🎻+last$")
        self.assertLessEqual(len(cut.encode()), 8192)

    def test_a_wrong_shape_is_found_by_the_type_checker(self):
        from mypy import api

        program = """
from typing import TypedDict
from rondo_worker import Result
class Verdict(TypedDict):
    approved: bool
def right() -> Result[Verdict]: return Result("", {"approved": True})
def misspelt() -> Result[Verdict]: return Result("", {"aproved": True})
def no_meta() -> Result[Verdict]: return Result("")
"""
        cache = Path(__file__).parents[3] / ".tools" / "mypy"
        report = api.run(["--strict", "--cache-dir", str(cache), "-c", program])[0]
        self.assertEqual({line.split(":")[1] for line in report.splitlines() if ": error:" in line}, {"7", "8"}, report)


class Setup(unittest.TestCase):
    def test_mistakes_are_named(self):
        self.assertRaisesRegex(ValueError, "concurrency", Worker, "w", concurrency=0)
        self.assertRaisesRegex(ValueError, "prefix", Worker, "w", prefix="A.b")
        self.assertRaisesRegex(ValueError, "^(?!.*sec/ret).*percent-encoded", Worker, nats="nats://sec/ret@127.0.0.1:1")
        self.assertRaisesRegex(RuntimeError, "no roles", Worker("w").run)
        self.assertRaisesRegex(ValueError, "output_tokens", Usage, output_tokens=-1)

    def test_serve_ends_when_stopped_or_cancelled_without_a_bus(self):
        async def main(end):
            worker = Worker("w", data=self.enterContext(tempfile.TemporaryDirectory()))
            worker.role("a")(lambda messages, step: Result())
            with self.assertLogs("rondo_worker") as logs:
                task = asyncio.create_task(worker.serve())
                while not logs.output:
                    await asyncio.sleep(0.01)
            self.assertIn("rondo serve", logs.output[0])
            end(worker, task)
            await asyncio.wait([task], timeout=60)
            return task

        self.assertIsNone(asyncio.run(main(lambda worker, _: worker.stop())).result())
        self.assertTrue(asyncio.run(main(lambda _, task: task.cancel())).cancelled())

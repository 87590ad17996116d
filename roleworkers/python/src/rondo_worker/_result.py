"""Turns a role's result into text, and refuses by name whatever would not arrive as it was given."""

import dataclasses
import enum
import json
import math
from collections.abc import Mapping
from typing import Any

from ._role import Result
from ._wire import MAX_CONTENT, MAX_DEPTH

_unicode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
_ascii = json.JSONEncoder(check_circular=False, separators=(",", ":")).encode


def encode_result(result: Result[Any]) -> tuple[bytes, bytes]:
    """Returns the content and the meta's JSON, in UTF-8."""
    try:
        content = result.content.encode()
    except UnicodeEncodeError as error:
        raise ValueError(
            f"content has a lone surrogate (U+{ord(result.content[error.start]):04X}) at index {error.start}, "
            "which UTF-8 cannot hold; remove it, or put the text into meta"
        ) from None
    meta = b""
    if (plain := _plain(result.meta, "meta", [])) != {}:
        try:
            meta = _unicode(plain).encode()
        except UnicodeEncodeError:  # JSON holds a lone surrogate as an escape.
            meta = _ascii(plain).encode()
    if len(content) + len(meta) > MAX_CONTENT:
        raise ValueError(
            f"the result is over the limit of {MAX_CONTENT >> 20} MiB; put large data in a file and pass its name"
        )
    return content, meta


def _plain(value: Any, path: str, within: list[int], in_model: bool = False) -> Any:
    if isinstance(value, enum.Enum):
        return _plain(value.value, path, within, in_model)
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        if math.isfinite(value):
            return value
        raise ValueError(f"{path} is {json.dumps(value)}, which is not JSON; use None or a string")
    if id(value) in within:
        raise ValueError(f"{path} is a circular reference, which is not JSON")
    if len(within) >= MAX_DEPTH:
        raise ValueError(f"the nesting of meta is over the limit of {MAX_DEPTH} levels")
    inside = [*within, id(value)]
    if isinstance(value, (dict, Mapping)):
        for key in value:
            if not isinstance(key, str) and not in_model:
                raise TypeError(f"{path} has the key {key!r}, and JSON's keys are strings")
        return {key: _plain(item, f"{path}.{key}", inside, in_model) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item, f"{path}[{i}]", inside, in_model) for i, item in enumerate(value)]
    if in_model:  # Pydantic has a JSON form for dates, sets and more.
        return None
    if not isinstance(value, type):
        if dataclasses.is_dataclass(value):
            names = (field.name for field in dataclasses.fields(value))
            return {name: _plain(getattr(value, name), f"{path}.{name}", inside) for name in names}
        if hasattr(value, "model_dump"):
            _plain(value.model_dump(by_alias=True), path, within, True)  # Its JSON mode may turn NaN into null.
            return _plain(value.model_dump(mode="json", by_alias=True), path, within)
    raise TypeError(f"{path} is a {type(value).__name__}, which is not JSON; use a dict, list, str, number or bool")

"""Gives a step its thread's inputs. Long ones are parsed once, since they may hold the list of an each."""

import functools
import json
from typing import Any, NoReturn

from ._wire import MAX_INLINE

KEPT = 8


def parse(text: str) -> dict[str, Any]:
    inputs: dict[str, Any] = _shared(text) if len(text) > MAX_INLINE else json.loads(text or "{}")
    return inputs


@functools.lru_cache(KEPT)
def _shared(text: str) -> Any:
    return _frozen(json.loads(text))


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return _Dict({key: _frozen(item) for key, item in value.items()})
    return _List([_frozen(item) for item in value]) if isinstance(value, list) else value


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise TypeError("steps share inputs that are over 64 KiB, so they are read-only; change a copy.deepcopy() of them")


class _Dict(dict[str, Any]):
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:  # A copy is a plain one.
        return dict, (dict(self),)


class _List(list[Any]):
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

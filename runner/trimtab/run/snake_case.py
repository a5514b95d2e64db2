"""ansible-operator's conversion of a spec's field names. Roles depend on each of its oddities."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from trimtab.model.shapes import UNKNOWN, Shape

_ACRONYMS = ("HTTP", "URL", "IP")
_NUMBER_PAIR = re.compile(r"([a-zA-Z])([0-9]++)([a-zA-Z][0-9]+)")
_CASE_CHANGE = re.compile(r"[A-Z][a-z]|[a-z][A-Z]")


def convert_keys(spec: Mapping[str, Any], shape: Shape = UNKNOWN) -> dict[str, Any]:
    """Convert at every depth. Of keys that collide, the last in sorted order wins."""
    return {snake_case(key): _convert(spec[key], shape.at(key)) for key in sorted(spec)}


def depends_on_shape(spec: Mapping[str, Any]) -> bool:
    """Whether some key below the top level would be spelt otherwise if it were in a map."""
    return any(map(_has_doubtful_key, spec.values()))


def _convert(value: Any, shape: Shape) -> Any:
    if isinstance(value, list):
        return [_convert(item, shape.items or UNKNOWN) for item in value]
    if not isinstance(value, dict):
        return value
    return {_spelling(key, shape): _convert(value[key], shape.at(key)) for key in sorted(value)}


def _spelling(key: str, shape: Shape) -> str:
    """A key that is data keeps its spelling: LOG_LEVEL, example.com/tier, or any in a map."""
    is_data = (key.isupper() and "_" in key) or "." in key or "/" in key or shape.is_entry(key)
    return key if is_data else snake_case(key)


def _has_doubtful_key(value: Any) -> bool:
    if isinstance(value, dict):
        return any(_spelling(key, UNKNOWN) != key for key in value) or depends_on_shape(value)
    return isinstance(value, list) and any(map(_has_doubtful_key, value))


@lru_cache(maxsize=4096)
def snake_case(key: str) -> str:
    key = _NUMBER_PAIR.sub(r"\1 \2 \3", key).strip(" ")
    capitalised = "A" <= key[:1] <= "Z"
    for acronym in _ACRONYMS:
        key = _set_apart(acronym, key)
    words = [word.lower() for word in _words(key)]
    prefix = "_" if capitalised and words[0].upper() not in _ACRONYMS else ""
    return prefix + "_".join(words)


def _set_apart(acronym: str, key: str) -> str:
    before, token, after = key.partition(acronym)
    if not token:
        return key
    if after.startswith("s"):
        token, after = f"{token}S", after[1:]
    if not after:
        return f"{before}_{token}"
    return f"{before}_{token}_{after}" if before else f"{token}_{after}"


def _words(key: str) -> list[str]:
    words: list[list[str]] = [[]]
    for index, character in enumerate(key):
        if character in " _-":
            words.append([])
        elif not (words[-1] and _CASE_CHANGE.match(key, index)):
            words[-1].append(character)
        elif character.isupper():
            words.append([character])
        else:
            words[-1].append(character)
            words.append([])
    return ["".join(word) for word in words]

"""ansible-operator's conversion of spec keys. Roles depend on each of its oddities."""

import re
from functools import lru_cache
from typing import Any

_ACRONYMS = ("HTTP", "URL", "IP")
_NUMBER_PAIR = re.compile(r"([a-zA-Z])([0-9]+)([a-zA-Z][0-9]+)")
_CASE_CHANGE = re.compile(r"[A-Z][a-z]|[a-z][A-Z]")


def convert_keys(value: Any) -> Any:
    """Convert at every depth. Of keys that collide, the last in sorted order wins."""
    if isinstance(value, dict):
        return {snake_case(key): convert_keys(value[key]) for key in sorted(value)}
    return [convert_keys(item) for item in value] if isinstance(value, list) else value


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
    words = [""]
    for index, character in enumerate(key):
        if character in " _-":
            words.append("")
        elif not (words[-1] and _CASE_CHANGE.match(key, index)):
            words[-1] += character
        elif character.isupper():
            words.append(character)
        else:
            words[-1] += character
            words.append("")
    return words

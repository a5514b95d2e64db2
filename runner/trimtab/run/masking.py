"""Hides the Secret values that a run has touched from whatever text leaves the run."""

import base64
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

MASK = "********"

# Masking shorter values, such as `true` or `5432`, would garble all output and so reveal them.
_SHORTEST = 6
_SHORTEST_ENCODED = 4
_SHORTEST_LINE = 16


class Masker:
    def __init__(self) -> None:
        self._hidden: set[str] = set()

    def hide(self, value: str) -> None:
        """Hide a value, also as JSON, Python or a URL quotes it, or as YAML indents it."""
        value = value.strip()
        if len(value) < _SHORTEST:
            return
        quoted = (json.dumps(value), json.dumps(value, ensure_ascii=False), repr(value))
        lines = (line.strip() for line in value.splitlines())
        self._hidden |= {value, *(form[1:-1] for form in quoted)}
        self._hidden |= {quote(value, safe, errors="replace") for safe in ("", "/")}
        self._hidden |= {line for line in lines if len(line) >= _SHORTEST_LINE}

    def hide_secret(self, secret: Mapping[str, Any]) -> None:
        plain = [value.encode(errors="replace") for value in _texts(secret.get("stringData"))]
        for encoded in [
            *_texts(secret.get("data")),
            *(base64.b64encode(p).decode() for p in plain),
        ]:
            if len(encoded) >= _SHORTEST_ENCODED:
                self._hidden.add(encoded)
            with suppress(ValueError):  # not base64, or not text
                self.hide(base64.b64decode(encoded).decode())

    def __call__(self, text: str) -> str:
        # Longest first, so that no part of a value survives the masking of another.
        for value in sorted((each for each in self._hidden if each in text), key=len, reverse=True):
            text = text.replace(value, MASK)
        return text

    def within(self, value: Any) -> Any:
        """Return a copy of JSON data with every text in it masked."""
        if isinstance(value, Mapping):
            return {key: self.within(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.within(item) for item in value]
        return self(value) if isinstance(value, str) else value


def _texts(mapping: object) -> list[str]:
    return [str(value) for value in mapping.values()] if isinstance(mapping, dict) else []

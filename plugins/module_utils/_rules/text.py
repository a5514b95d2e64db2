# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The one place where a file's bytes become text."""

from __future__ import annotations

import json


def as_text(data: bytes, errors: str = "strict") -> str:
    """Read UTF-8, UTF-16 or UTF-32, by the rule that JSON and YAML share. A BOM is dropped."""
    return data.decode(json.detect_encoding(data), errors)


def line_of(error: UnicodeDecodeError) -> int:
    return error.object.count(b"\n", 0, error.start) + 1

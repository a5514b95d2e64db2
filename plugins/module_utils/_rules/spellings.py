# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The ways in which programs write a text down: escaped, quoted or in base64."""

from __future__ import annotations

import base64
import html
import json
import re
import shlex
from collections.abc import Callable, Iterator
from urllib.parse import quote, quote_plus

_LONGEST_FULLY_SPELT = 4096
_LONGEST_FULLY_SPELT_FILE = 1024
_ESCAPED_IN_JSON = re.compile(r'[^ -~]|["\\/<>&]')
_BASE64_LINE = re.compile(r"[A-Za-z0-9+/]+=*")
_SHORTEST_LINE = 16


def spellings(text: str) -> set[str]:
    return {*_escaped(text), *in_base64(text.encode(errors="replace"))} - {""}


def spellings_of_lines(text: str) -> Iterator[str]:
    """A value's lines are logged and indented one by one."""
    lines = text.splitlines()
    for line in filter(_stands_out, map(str.strip, lines if len(lines) > 1 else ())):
        if _BASE64_LINE.fullmatch(line):
            yield line
        elif _is_long(len(text), has_lines=True):
            yield from {line, json.dumps(line)[1:-1]}
        else:
            yield from _escaped(line)


def _is_long(length: int, *, has_lines: bool) -> bool:
    """A long value gets only the common spellings. A file is known by its lines as well."""
    return length > (_LONGEST_FULLY_SPELT_FILE if has_lines else _LONGEST_FULLY_SPELT)


def _stands_out(line: str) -> bool:
    """A key's last line may be short."""
    return len(line) >= _SHORTEST_LINE or bool(re.fullmatch(r"(?=.*[\d=])[\w+/]{6,}=*", line))


def _as_go_json(text: str) -> str:
    plain = json.dumps(text, ensure_ascii=False)[1:-1]
    return re.sub("[<>&\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", plain)


_JSON_ESCAPES: tuple[Callable[[str], str], ...] = (
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    lambda text: json.dumps(text)[1:-1].replace("/", "\\/"),
    _as_go_json,
)
_ESCAPES: tuple[Callable[[str], str], ...] = (
    *_JSON_ESCAPES,
    lambda text: repr(text)[1:-1],
    lambda text: text.replace("'", "''"),
    lambda text: shlex.quote(text)[1:-1] if "'" in text else text,
    lambda text: re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text),
    html.escape,
    lambda text: quote(text, errors="replace"),
    lambda text: quote(text, safe="", errors="replace"),
    lambda text: quote_plus(text, errors="replace"),
)


def _escaped(text: str) -> set[str]:
    """Escape text in each way, and then as JSON again, as when a log line quotes a request."""
    if text.isascii() and text.isalnum():
        return {text}
    if _is_long(len(text), has_lines="\n" in text):
        return {text, json.dumps(text)[1:-1]}
    once = {text, *(escape(text) for escape in _ESCAPES)}
    escapable = filter(_ESCAPED_IN_JSON.search, once)
    return once | {escape(each) for each in escapable for escape in _JSON_ESCAPES}


def in_base64(raw: bytes) -> Iterator[str]:
    """Yield it encoded alone, and as a part of something longer, such as `user:password`."""
    if len(raw) >= 3:
        yield base64.b64encode(raw).decode()
    is_long = _is_long(len(raw), has_lines=b"\n" in raw.strip())
    for skipped in () if len(raw) < 8 or is_long else range(3):
        whole_groups = raw[skipped : len(raw) - (len(raw) - skipped) % 3]
        yield base64.b64encode(whole_groups).decode()
        yield base64.urlsafe_b64encode(whole_groups).decode()

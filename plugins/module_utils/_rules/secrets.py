# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What is a secret, how it may be spelt, and how it is masked.

In its own field, a secret is always masked (`mask_fields`). Elsewhere it has to be recognised
(`Secrets`), and there a Secret's value counts unless its key says that it is none, or it is one
plain word under a key that does not say that it is one. A password inside a value counts too.
"""

from __future__ import annotations

import base64
import html
import json
import re
import shlex
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus, unquote

MASK = "********"
CUT = "..."
"""Whoever shortens text marks the place with this, so that half a secret is still recognised."""

_Path = tuple[Any, ...]

_FIELDS: Mapping[str, tuple[tuple[str, ...], ...]] = {
    "Secret": (("data",), ("stringData",)),
    "Route": (("spec", "tls", "key"),),
    "OAuthClient": (("secret",), ("additionalSecrets",)),
}
_BUILT_IN = re.compile(r"([a-z]+/|.*\.k8s\.io/)?v\w+")

_KEY_OF_NONE = re.compile(r"(^|_)(pg|db)?(user(_?name)?|host(_?name)?|port|namespace|db_?name)$")
_KEY_OF_ONE = re.compile(
    r"pass(word|wd|phrase|code)|secret|token|credential"
    r"|(pass|pwd|key)(_|$)|(^|_)(pw|pin|auth|authorization|salt)(_|$)"
)
_KEY_OF_A_POINTER = re.compile(r"_(name|file|path|ref|enabled|type)$|^existing_")
_SWITCHES = ("true", "false", "yes", "no", "on", "off", "null", "none", "0", "1")
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]{1,15}|[A-Z]{1,15}|[0-9]{1,5}")

_SETTING = re.compile(r"""(?<![\w.-])([\w.-]++)["']?[ \t]*+[:=][ \t]*+""")
# A setting's value may end at a quote, at a separator or with its line.
_SETTING_VALUES = tuple(map(re.compile, (r'"(.*?)"', "'(.*?)'", r"([^\s;&]+)", r"(.*\S)")))
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/]+)@")
# Each pattern's group is masked unseen: a private key, and what Go's parsers quote of their input.
_ALWAYS = tuple(
    re.compile(pattern)
    for pattern in (
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----((?s:(?!-----).)+(?=-----END)|[\w\s+/=\\]+)",
        r"cannot (?:unmarshal|decode) !!\w+ `([^`]*)`",
        r"unknown anchor '(.*)' referenced",
        r"invalid map key: (.*)",
        r"unsupported map key of type: .*?, value: (.*)",
        r"literal sources \[(.*), expected key=value",
    )
)
_ESCAPED_IN_JSON = re.compile(r'[^ -~]|["\\/<>&]')
_CUT = re.compile(f" ?{re.escape(CUT)} ?")

_SHORTEST_INSIDE_A_WORD = 6
_SHORTEST_HALF = 4
_SHORTEST_LINE = 16
_LONGEST_SETTING = 1024
_LONGEST_FULLY_SPELT = 4096


class Secrets:
    """The secrets that one piece of work has come across. They may be added from any thread."""

    def __init__(self) -> None:
        self._noticed: dict[tuple[str, str, bool], None] = {}
        self._spellings: set[str] = set()

    def notice(self, obj: Any) -> None:
        """Remember the secrets in an object, or in a list of them as the API server returns it."""
        if not isinstance(obj, Mapping):
            return
        kind = str(obj.get("kind")).removesuffix("List")
        if kind != obj.get("kind") and isinstance(obj.get("items"), list):
            for item in obj["items"] if kind in _FIELDS else ():
                self.notice({"kind": kind, **item})
            return
        for path, value in _fields(obj):
            key = str(path[-1]) if path[-2:-1] in (("data",), ("stringData",)) else "secret"
            self._noticed[key, str(value), path[-2:-1] == ("data",)] = None

    def notice_settings(self, settings: Any) -> None:
        """Remember the passwords in nested settings, such as a chart's values."""
        for password in _passwords_in_data(settings):
            self._noticed["password", password, False] = None

    def mask(self, data: Any, sparing: Collection[str] = ()) -> Any:
        """Return text or JSON data with its secrets masked, except under the keys in `sparing`."""
        if not (everything := "\n".join(_texts(data, sparing))):
            return data
        while self._noticed:  # Spelt only now, so that noticing costs a request next to nothing.
            self._spellings.update(_spellings_of_entry(*self._noticed.popitem()[0]))
        present = [each for each in self._spellings if each in everything]
        halves = list(self._spellings) if CUT in everything else []
        if not (present or halves or any(pattern.search(everything) for pattern in _ALWAYS)):
            return data
        return _with_texts(data, sparing, lambda text: _masked(text, present, halves))

    def mask_patch(self, patch: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Mask the values of a JSON Patch, and leave its paths usable."""
        values = self.mask([step.get("value") for step in patch])
        return [
            step | {"value": value} if "value" in step else step
            for step, value in zip(patch, values, strict=True)
        ]


def mask_fields(
    before: Mapping[str, Any] | None, after: Mapping[str, Any] | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Mask the fields that hold secrets, leaving visible which of them differ between the two."""
    old, new = dict(before or {}), dict(after or {})
    had = dict(_fields({"kind": new.get("kind"), **old}))
    has = dict(_fields({"kind": old.get("kind"), **new}))
    changed = {path for path in had if path in has and had[path] != has[path]}
    for path in had:
        old = _replaced(old, path, "*** (before)" if path in changed else "***")
    for path in has:
        new = _replaced(new, path, "*** (after)" if path in changed else "***")
    return old, new


def _fields(obj: Any, path: _Path = ()) -> Iterator[tuple[_Path, Any]]:
    """Yield each field that holds a secret, also of the objects inside a template or a policy."""
    if isinstance(obj, list):
        for index, item in enumerate(obj):
            yield from _fields(item, (*path, index))
    elif isinstance(obj, Mapping):
        if places := _FIELDS.get(str(obj.get("kind"))):
            for place in places:
                yield from _leaves(obj, place, path)
        elif not _BUILT_IN.fullmatch(str(obj.get("apiVersion"))):
            for key, item in obj.items():
                if key != "metadata" and isinstance(item, (Mapping, list)):
                    yield from _fields(item, (*path, key))


def _leaves(value: Any, place: tuple[str, ...], path: _Path) -> Iterator[tuple[_Path, Any]]:
    if place:
        if isinstance(value, Mapping) and value.get(place[0]):
            yield from _leaves(value[place[0]], place[1:], (*path, place[0]))
    elif isinstance(value, Mapping | list):
        pairs = value.items() if isinstance(value, Mapping) else enumerate(value)
        yield from (((*path, key), item) for key, item in pairs)
    else:
        yield path, value


def _replaced(value: Any, path: _Path, leaf: str) -> Any:
    if not path:
        return leaf
    copy: Any = dict(value) if isinstance(value, Mapping) else list(value)
    copy[path[0]] = _replaced(value[path[0]], path[1:], leaf)
    return copy


def _words(key: str) -> str:
    return re.sub("[^a-z]+", "_", re.sub("(?<=[a-z])(?=[A-Z])", "_", key).lower()).strip("_")


def _says_none(key: str) -> bool:
    return bool(_KEY_OF_NONE.search(_words(key))) and "pass" not in key.lower()


@lru_cache(maxsize=1024)
def _says_one(key: str) -> bool:
    return bool(_KEY_OF_ONE.search(_words(key))) and not _says_none(key)


def _spellings_of_entry(key: str, value: str, is_encoded: bool) -> Iterator[str]:
    raw = value.encode(errors="replace")
    if is_encoded:
        with suppress(ValueError):  # Plain text, put where base64 belongs.
            raw = base64.b64decode(re.sub(rb"\s", b"", raw), validate=True)
    text = raw.decode(errors="replace").strip()
    if text and not _says_none(key) and (_says_one(key) or not _PLAIN_WORD.fullmatch(text)):
        yield from _in_base64(raw)
        if "\ufffd" not in text or len(text) <= _LONGEST_FULLY_SPELT:
            yield from _spellings(text)
            for line in filter(_stands_out, map(str.strip, text.splitlines())):
                yield from _escaped(line)
    for password in set(_passwords_in_text(text, key)):
        yield from _spellings(password)


def _stands_out(line: str) -> bool:
    """A value's lines are logged and indented one by one. A key's last line may be short."""
    return len(line) >= _SHORTEST_LINE or bool(re.fullmatch(r"(?=.*[\d=])[\w+/]{6,}=*", line))


def _passwords_in_text(text: str, key: str) -> Iterator[str]:
    """Look into JSON, into URLs, and into the lines of a configuration file."""
    if text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            yield from _passwords_in_data(json.loads(text), key)
            return
    for password in _URL_PASSWORD.findall(text):
        yield from (password, unquote(password))
    for setting in _SETTING.finditer(text):
        if _says_one(setting[1]):
            rest = text[setting.end() : setting.end() + _LONGEST_SETTING]
            values = (found[1] for each in _SETTING_VALUES if (found := each.match(rest)))
            yield from (value for value in values if _is_password(setting[1], value))


def _passwords_in_data(data: Any, key: str = "") -> Iterator[str]:
    if isinstance(data, Mapping):
        for inner, item in data.items():
            # In a list of environment variables, the name is beside the value.
            label = data.get("name", inner) if inner == "value" else inner
            yield from _passwords_in_data(item, str(label))
    elif isinstance(data, list):
        for item in data:
            yield from _passwords_in_data(item, key)
    elif isinstance(data, str | int) and not isinstance(data, bool):
        text = str(data).strip()
        yield from _passwords_in_text(text, key)
        if _is_password(key, text):
            yield text
        if key == "auth":  # A registry's login: user:password in base64.
            with suppress(ValueError):
                yield base64.b64decode(text).decode().partition(":")[2]


def _is_password(key: str, value: str) -> bool:
    """Settings also name secrets and switch them on, and a bare `key` mostly names an entry."""
    if not _says_one(key) or _KEY_OF_A_POINTER.search(_words(key)):
        return False
    if key == "key":
        return not _PLAIN_WORD.fullmatch(value)
    return bool(re.search(r"\w", value)) and value.strip("\"'").lower() not in _SWITCHES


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
    if len(text) > _LONGEST_FULLY_SPELT:
        return {text, json.dumps(text)[1:-1]}
    once = {text, *(escape(text) for escape in _ESCAPES)}
    escapable = filter(_ESCAPED_IN_JSON.search, once)
    return once | {escape(each) for each in escapable for escape in _JSON_ESCAPES}


def _spellings(text: str) -> set[str]:
    return {*_escaped(text), *_in_base64(text.encode(errors="replace"))} - {""}


def _in_base64(raw: bytes) -> Iterator[str]:
    """Yield it encoded alone, and as a part of something longer, such as `user:password`."""
    if len(raw) >= 3:
        yield base64.b64encode(raw).decode()
    for skipped in range(3) if 8 <= len(raw) <= _LONGEST_FULLY_SPELT else ():
        whole_groups = raw[skipped : len(raw) - (len(raw) - skipped) % 3]
        yield base64.b64encode(whole_groups).decode()
        yield base64.urlsafe_b64encode(whole_groups).decode()


def _masked(text: str, present: list[str], halves: list[str]) -> str:
    """Places are found first and masked after, so that secrets which overlap go whole."""
    spans = [span for each in present if each in text for span in _occurrences(each, text)]
    spans += [found.span(1) for pattern in _ALWAYS for found in pattern.finditer(text)]
    for cut in _CUT.finditer(text) if halves else ():
        spans += _halves_at(text, cut.start(), cut.end(), halves)
    parts: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not parts:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def _finds(part: str, text: str) -> Iterator[tuple[int, int]]:
    start = -1
    while (start := text.find(part, start + 1)) >= 0:
        yield start, start + len(part)


def _occurrences(secret: str, text: str) -> Iterator[tuple[int, int]]:
    for start, end in _finds(secret, text):
        is_inside_a_word = text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
        if len(secret) >= _SHORTEST_INSIDE_A_WORD or not is_inside_a_word:
            yield start, end


def _halves_at(text: str, start: int, end: int, secrets: list[str]) -> Iterator[tuple[int, int]]:
    """Find a secret's beginning just before a cut, and its end just after."""
    head, tail = text[:start], text[end:]
    last, first = head[-_SHORTEST_HALF:], tail[:_SHORTEST_HALF]
    for secret in secrets:
        beginning, ending = secret[: len(head)], secret[-len(tail) :]
        for _at, stop in _finds(last, beginning) if len(last) == _SHORTEST_HALF else ():
            if head.endswith(beginning[:stop]):
                yield start - stop, start
        for at, _stop in _finds(first, ending) if len(first) == _SHORTEST_HALF else ():
            if tail.startswith(ending[at:]):
                yield end, end + len(ending) - at


def _texts(data: Any, sparing: Collection[str]) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, Mapping):
        for key, item in data.items():
            if key not in sparing:
                yield from _texts(item, sparing)
    elif isinstance(data, list | tuple):
        for item in data:
            yield from _texts(item, sparing)


def _with_texts(data: Any, sparing: Collection[str], change: Callable[[str], str]) -> Any:
    if isinstance(data, Mapping):
        return {k: v if k in sparing else _with_texts(v, sparing, change) for k, v in data.items()}
    if isinstance(data, list | tuple):
        return [_with_texts(item, sparing, change) for item in data]
    return change(data) if isinstance(data, str) else data

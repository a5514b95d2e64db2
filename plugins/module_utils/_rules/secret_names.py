# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What counts as a secret, going by a value and by the name that it stands under.

The runner's callback loads this file by its path, so it imports only the standard library.
"""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

_KEY_OF_NONE = re.compile(r"(^|_)(pg|db)?(user(_?name)?|host(_?name)?|port|namespace|db_?name)$")
_KEY_OF_ONE = re.compile(
    r"pass(word|wd|phrase|code)|secret|token|credential"
    r"|(pass|pwd|key)(_|$)|(^|_)(pw|pin|auth|authorization|salt)(_|$)"
)
_KEY_OF_A_POINTER = re.compile(r"_(name|file|path|ref|enabled|type)$|^existing_")
_SWITCHES = re.compile("true|false|yes|no|on|off|enabled|disabled|null|none|0|1")
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]{1,15}|[A-Z]{1,15}|[0-9]{1,5}")
_NAME_HOST_OR_VERSION = re.compile(r"v?[0-9]{1,5}|[a-z0-9]++([._:/+-]++[a-z0-9]++)++/?")
_FIELD_OF_A_NAME = re.compile(r"(name|ref|secret)s?$")

_SETTING = re.compile(r"""(?<![\w.-])([\w.-]++)["']?[ \t]*+[:=][ \t]*+""")
# A setting's value may end at a quote, at a separator or with its line.
_SETTING_VALUES = tuple(map(re.compile, (r'"(.*?)"', "'(.*?)'", r"([^\s;&]+)", r"(.*\S)")))
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/]+)@")
_LONGEST_SETTING = 1024

# Variables are far more often about a secret than a Secret's entries are, so more is asked of them.
_PASSWORD = r"pass(word|wd|phrase|code)|token|api_?key|(^|_)(pass|pw|pin|salt)|._pwd"
_VARIABLE_OF_ONE = re.compile(rf"({_PASSWORD}|secret|credential|._key)s?(_|$)")
_VARIABLE_OF_A_PASSWORD = re.compile(rf"({_PASSWORD}|(^|client_)secret|secret_key)s?$")
_VARIABLE_ABOUT_ONE = re.compile(
    r"(^|_)(name|file|path|dir|ref|enabled|type|kind|id|ur[il]|endpoint|length|ttl|policy|mode"
    r"|method|version|label|annotation|template|selector|provider|class|lifetime|timeout)s?$"
    r"|^existing_|(^|_)public_"
    r"|(password|token|key|tls|pull|config|configuration|cert|certificate|credentials?|ca)_secrets?$"
    r"|(topology|label|annotation|selector|taint|sort|cache|config|data|password|token|user)_keys?$"
)
_GENERATOR = re.compile(
    r"""\(\s*["'][\w.]*(password|random_string|random_words)["']|openssl rand|/dev/u?random"""
    r"|\|\s*random\b.{0,80}\|\s*(hash|to_uuid|b64encode)"
)


def is_secret_entry(key: str, value: str) -> bool:
    """Say whether a Secret's value counts as a whole."""
    return bool(value) and not _says_none(key) and (_says_one(key) or not _is_plain(value))


@lru_cache(maxsize=4096)
def names_a_secret(variable: str) -> bool:
    return bool(_VARIABLE_OF_ONE.search(_words(variable))) and not _is_about_one(variable)


def is_distinctive_password(key: str, value: str) -> bool:
    """Say whether a Secret's value is surely a secret, and turns up nowhere by chance."""
    return len(value) <= _LONGEST_SETTING and _says_one(key) and not _is_plain(value)


def is_ordinary(field: str, value: str) -> bool:
    """Say whether a field holds a word, a name, a host or a version, and claims no password."""
    has_the_form = _is_plain(value) or bool(_NAME_HOST_OR_VERSION.fullmatch(value))
    return has_the_form and not re.search(rf"({_PASSWORD}|client_secret)s?$", _words(field))


def points_at_an_object(field: str) -> bool:
    return bool(_FIELD_OF_A_NAME.search(_words(field)))


def generates_a_secret(template: str) -> bool:
    return bool(_GENERATOR.search(template))


def secrets_in_variables(variables: Any, generated: Container[str] = ()) -> Iterator[str]:
    """Yield what names declare a secret, at any depth and in JSON, and the passwords in URLs."""
    if isinstance(variables, str):
        yield from _passwords_in_urls(variables)
        if variables.lstrip().startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                yield from secrets_in_variables(json.loads(variables))
    elif isinstance(variables, list | tuple):
        for item in variables:
            yield from secrets_in_variables(item)
    elif isinstance(variables, Mapping):
        for name, value in _named(variables):
            if name in generated or names_a_secret(name):
                surely = name in generated or bool(_VARIABLE_OF_A_PASSWORD.search(_words(name)))
                yield from _held_in(value, plain_too=surely)
            if not ("kind" in variables and name == "metadata"):  # Its labels are names.
                yield from secrets_in_variables(value)


def is_task_result(value: Any) -> bool:
    return isinstance(value, Mapping) and ("changed" in value or "failed" in value)


def _held_in(value: Any, *, plain_too: bool) -> Iterator[str]:
    """Yield the secrets in a variable that is known to hold some."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from _held_in(item, plain_too=plain_too)
    elif is_task_result(value):
        output = [value.get(key) for key in ("stdout", "results")]
        yield from _held_in(output, plain_too=False)
        with suppress(KeyError, TypeError, ValueError):  # As `slurp` returns a file.
            yield base64.b64decode(value["content"], validate=True).decode().strip()
    elif isinstance(value, Mapping):
        for name, item in () if "kind" in value else _named(value):
            if name != "key" and not _is_about_one(name):
                yield from _held_in(item, plain_too=False)
    elif isinstance(value, str | int) and not isinstance(value, bool):
        text = str(value).strip()
        if _could_be_password(text) and (plain_too or not _is_plain(text)):
            yield text


def _is_about_one(variable: str) -> bool:
    return _says_none(variable) or bool(_VARIABLE_ABOUT_ONE.search(_words(variable)))


def _is_plain(value: str) -> bool:
    return bool(_PLAIN_WORD.fullmatch(value))


def _could_be_password(value: str) -> bool:
    return bool(re.search(r"\w", value)) and not _SWITCHES.fullmatch(value.strip("\"'").lower())


def _named(data: Mapping[Any, Any]) -> Iterator[tuple[str, Any]]:
    """In a list of environment variables, the name is beside the value.

    Beside a Secret's name, a `secret_key` that is one plain word names an entry of that Secret.
    """
    for key, item in data.items():
        if key == "secret_key" and "secret_name" in data and _is_plain(str(item)):
            continue
        yield str(data.get("name", key) if key == "value" else key), item


def _passwords_in_urls(text: str) -> Iterator[str]:
    for password in _URL_PASSWORD.findall(text):
        yield from (password, unquote(password))


def _words(key: str) -> str:
    return re.sub("[^a-z]+", "_", re.sub("(?<=[a-z])(?=[A-Z])", "_", key).lower()).strip("_")


def _says_none(key: str) -> bool:
    return bool(_KEY_OF_NONE.search(_words(key))) and "pass" not in key.lower()


@lru_cache(maxsize=1024)
def _says_one(key: str) -> bool:
    return bool(_KEY_OF_ONE.search(_words(key))) and not _says_none(key)


def passwords_in_text(text: str, key: str) -> Iterator[str]:
    """Look into JSON, into URLs, and into the lines of a configuration file."""
    if text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            yield from passwords_in_data(json.loads(text), key)
            return
    yield from _passwords_in_urls(text)
    for setting in _SETTING.finditer(text) if _may_hold_settings(text) else ():
        if _says_one(setting[1]):
            rest = text[setting.end() : setting.end() + _LONGEST_SETTING]
            values = (found[1] for each in _SETTING_VALUES if (found := each.match(rest)))
            yield from (value for value in values if _is_password(setting[1], value))


def _may_hold_settings(text: str) -> bool:
    """Spares a key or an archive in base64 the slow search."""
    return ":" in text or "=" in text.rstrip("=")


def passwords_in_data(data: Any, key: str = "") -> Iterator[str]:
    if isinstance(data, Mapping):
        for name, item in _named(data):
            yield from passwords_in_data(item, name)
    elif isinstance(data, list):
        for item in data:
            yield from passwords_in_data(item, key)
    elif isinstance(data, str | int) and not isinstance(data, bool):
        text = str(data).strip()
        yield from passwords_in_text(text, key)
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
        return not _is_plain(value)
    return _could_be_password(value)

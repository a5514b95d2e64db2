# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What an unquoted YAML scalar means to Kubernetes' tools, which read YAML in Go and pass on JSON.

Unlike in PyYAML, `y`, `08` and `1e3` are not text, and dates, `8053:53` and `=` are.
"""

from __future__ import annotations

import math
import re
import struct
from decimal import Decimal
from typing import TypeAlias

Scalar: TypeAlias = "str | int | float | bool | None"  # Quoted for ansible-test's pylint.

_WORDS: dict[str, Scalar] = {
    spelling: value
    for value, words in (
        (True, ("y", "yes", "true", "on")),
        (False, ("n", "no", "false", "off")),
        (None, ("", "~", "null")),
    )
    for word in words
    for spelling in (word, word.capitalize(), word.upper())
}
_WORDS |= dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan)
_WORDS |= {
    f"{sign}.{word}": float(f"{sign}inf")
    for sign in ("", "+", "-")
    for word in ("inf", "Inf", "INF")
}
_INTEGERS = (
    (re.compile("([-+]?)0[xX]0*([0-9a-fA-F]{1,16})"), 16),
    (re.compile("([-+]?)0[oO]?0*([0-7]{1,22})"), 8),
    (re.compile("([-+]?)0[bB]0*([01]{1,64})"), 2),
    (re.compile("0b([-+])0*([01]{1,64})"), 2),
    (re.compile("([-+]?)(0|[1-9][0-9]{0,19})"), 10),
)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")
_INT64 = range(-(2**63), 2**63)


def value_of(text: str) -> Scalar:
    """Return the JSON value of an unquoted scalar."""
    value = resolve(text)
    return value if isinstance(value, str | bool | None) else as_json_number(value)


def resolve(text: str) -> Scalar:
    """Return an unquoted scalar's value in YAML, where 1.0 is not yet 1."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789" or (text[0] == "." and not _FRACTION.fullmatch(text)):
        return text
    digits = text.replace("_", "")
    for pattern, base in _INTEGERS:
        if found := pattern.fullmatch(digits):
            number = int(found[1] + found[2], base)
            if number in _INT64 or (not found[1] and number < 2**64):
                return number
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return float(digits)
    return text


def as_json_number(number: int | float) -> int | float:
    """A whole number is an integer if it fits into 64 bits, however it was written."""
    if isinstance(number, float) and not number.is_integer():
        return number
    whole = int(Decimal(repr(number)))
    return whole if whole in _INT64 else float(number)


def as_key(value: str | int | float | bool) -> str:
    """Spell a mapping's key for JSON, which has only text there: `on` becomes `true`."""
    if isinstance(value, bool):
        return str(value).lower()
    return _float_key(value) if isinstance(value, float) else str(value)


def _float_key(number: float) -> str:
    """Go writes the shortest digits that identify the number in single precision."""
    single = _single(number)
    if not math.isfinite(single):
        return str(single).replace("inf", ".inf").replace("nan", ".nan")
    spellings = (f"{single:.{places}e}" for places in range(9))
    shortest = next(each for each in spellings if _single(float(each)) == single)
    return f"{Decimal(shortest):f}" if -4 <= int(shortest.partition("e")[2]) < 6 else shortest


def _single(number: float) -> float:
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)

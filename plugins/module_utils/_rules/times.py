# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Moments and durations, as Kubernetes and Go spell them."""

from __future__ import annotations

import re
from datetime import UTC, datetime

_MICRO = dict.fromkeys(("us", "\u00b5s", "\u03bcs"), 1e-6)
_UNITS = {"ns": 1e-9, **_MICRO, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_TERM = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS)})")
_DURATION = re.compile(rf"[+-]?(?:0|(?:{_TERM.pattern})+)")
_LONGEST = 2**63 / 1e9  # Go counts nanoseconds in an int64


def parse_duration(text: str) -> float:
    """Return seconds. A negative duration counts as 0, which is how Go's users of it read it."""
    if not _DURATION.fullmatch(text):
        raise ValueError(f"{text!r} is not a duration. Give units, as in 30s, 5m or 1h30m")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _TERM.findall(text))
    if seconds > _LONGEST:
        raise ValueError(f"{text!r} is too long for a duration, which ends at 2562047h")
    return 0.0 if text.startswith("-") else float(seconds)


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

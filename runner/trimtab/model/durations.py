"""Go's duration syntax, which flags, watches files and annotations all use."""

import re

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_TERM = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS)})")
_DURATION = re.compile(rf"[+-]?(?:0|(?:{_TERM.pattern})+)")
_LONGEST = 2**63 / 1e9  # Go counts nanoseconds in an int64


def parse_duration(text: str) -> float:
    """Return seconds. A negative duration counts as 0, which is how Go's users of it read it."""
    if not _DURATION.fullmatch(text):
        raise ValueError(f"{text!r} is not a duration. Give units, as in 30s, 5m or 1h30m")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _TERM.findall(text))
    if seconds > _LONGEST:
        raise ValueError(f"{text!r} is too long for a duration")
    return 0.0 if text.startswith("-") else float(seconds)


def format_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    terms = ((hours, "h"), (minutes, "m"), (rest, "s"))
    return "".join(f"{count}{unit}" for count, unit in terms if count)

"""What a check reports."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

Severity = Literal["error", "warning"]

_PLACED = re.compile(r"(?::(\d+))?: (.*)", re.DOTALL)


class Place(NamedTuple):
    file: Path
    line: int = 1


@dataclass(frozen=True, order=True)
class Finding:
    place: Place
    severity: Severity
    """An error keeps the operator from working as its files ask. A warning may, or costs it."""
    check: str
    message: str
    remedy: str

    @classmethod
    def from_loader(cls, file: Path, text: str, severity: Severity) -> "Finding":
        """Take apart one of the runner's own `file:line: Problem. Remedy.` messages."""
        found = _PLACED.fullmatch(text.removeprefix(str(file)))
        line, words = (int(found[1] or 1), found[2]) if found else (1, text)
        return cls(Place(file, line), severity, "watches", *split_remedy(words))


def relative(file: Path) -> Path:
    """Return a path as the project's author knows it."""
    return file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file


def split_remedy(text: str) -> tuple[str, str]:
    parts = re.split(r"(?<=\.) (?=[A-Z])", text, maxsplit=1)
    return parts[0], parts[1] if len(parts) > 1 else "Correct this line."

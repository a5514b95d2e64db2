# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The failures that a module reports to its user. Any other exception is a bug."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

_MOST_PROBLEMS_SHOWN = 20


class Error(Exception):
    """A failure that its message explains. `details` become keys of the task's result."""

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.details = details


class InputError(Error):
    """The user asked for something that cannot work."""

    def __init__(self, message: str, problems: Sequence[str] = (), **details: Any) -> None:
        super().__init__(message, **details)
        self.problems = [*problems] or [message]


class InputWarning(UserWarning):
    """Input works, but hardly as its author meant. A module passes it on to its user."""


class UnknownKindError(InputError):
    """The cluster does not serve a kind."""


class UnreachableError(Error):
    """The API server gave no answer."""


class ApiError(Error):
    """The API server refused a request. `body` is its Status object."""

    def __init__(self, status: int, body: Mapping[str, Any]) -> None:
        super().__init__(body.get("message") or f"The API server answered {status}")
        self.status = status
        self.reason: str = body.get("reason") or ""
        self.causes: list[dict[str, str]] = (body.get("details") or {}).get("causes") or []


class RolloutError(Error):
    """Objects did not become ready. `details["diagnoses"]` says why, as data."""


def refuse(problems: Sequence[str], **details: Any) -> None:
    """Raise one error for all the problems found, so that the user can fix them in one go."""
    if not problems:
        return
    if len(problems) == 1:
        raise InputError(problems[0], **details)
    lines = [f"{len(problems)} problems:", *(f"- {p}" for p in problems[:_MOST_PROBLEMS_SHOWN])]
    if len(problems) > _MOST_PROBLEMS_SHOWN:
        lines.append(f"- and {len(problems) - _MOST_PROBLEMS_SHOWN} more")
    raise InputError("\n".join(lines), problems, **details)

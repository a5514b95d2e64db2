# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Gathers what the modules reported during a playbook, and words it. It imports no Ansible."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from ..module_utils._readiness.diagnosis import render
from ..module_utils._rules.objects import Ref
from ._failures import Failure

_PATHS_SHOWN = 5
_IDENTITY = ("kind", "name", "namespace")


class Summary:
    def __init__(self) -> None:
        self._objects: list[dict[str, Any]] = []
        self._diagnoses: list[dict[str, Any]] = []

    def add(self, host: str, task: str, result: Mapping[str, Any], *, with_diagnoses: bool) -> None:
        source = {"host": host, "task": task}
        self._objects += [each | source for each in _entries(result, "objects", "action", "patch")]
        if with_diagnoses:
            found = _entries(result, "diagnoses", "cause", "message", "remedy")
            self._diagnoses += [each | source for each in found]

    def as_data(self, failures: Sequence[Failure], *, check_mode: bool) -> dict[str, Any]:
        changes = [each for each in self._objects if each["action"] != "unchanged"]
        return {
            "check_mode": check_mode,
            "changes": changes,
            "unchanged": len({*map(_key, self._objects)} - {*map(_key, changes)}),
            "failures": [asdict(failure) for failure in failures],
            "diagnoses": self._diagnoses,
        }


def as_text(report: Mapping[str, Any]) -> str:
    changes = report["changes"]
    counts = Counter(change["action"] for change in changes) + Counter(
        unchanged=report["unchanged"]
    )
    totals = ", ".join(f"{count} {action}" for action, count in counts.items()) or "none"
    lines = [f"Objects{' (check mode)' if report['check_mode'] else ''}: {totals}"]
    has_many_hosts = len({change["host"] for change in changes}) > 1
    for change in changes:
        host = f"[{change['host']}] " if has_many_hosts else ""
        lines.append(f"  {change['action']:8} {host}{_ref(change)}{_paths(change)}")
    lines.append("Failures:" if report["failures"] else "Failures: none")
    for failure in report["failures"]:
        place = f" ({failure['file']}:{failure['line']})" if failure["file"] else ""
        lines.append(f"  {failure['handling']:8} [{failure['host']}] {failure['task']}{place}")
        message = failure["message"].splitlines()
        if any(all(d[k] == failure[k] for k in ("host", "task")) for d in report["diagnoses"]):
            message = message[:1]  # The rest follows below.
        lines += [f"{'':11}{line}" for line in message]
    if report["diagnoses"]:
        lines.append("Diagnosis:")
        lines += [f"  {line}" for d in report["diagnoses"] for line in render(d).splitlines()]
    return "\n".join(lines)


def _entries(result: Mapping[str, Any], key: str, *fields: str) -> list[dict[str, Any]]:
    """Return a result's list of objects or diagnoses. Other modules may use the same key."""
    entries = result.get(key)
    return [
        dict(entry)
        for entry in (entries if isinstance(entries, list) else ())
        if isinstance(entry, Mapping) and all(field in entry for field in (*_IDENTITY, *fields))
    ]


def _ref(entry: Mapping[str, Any]) -> Ref:
    return Ref(entry.get("api_version", ""), entry["kind"], entry["name"], entry["namespace"])


def _key(entry: Mapping[str, Any]) -> tuple[str, Ref]:
    return entry["host"], _ref(entry)


def _paths(change: Mapping[str, Any]) -> str:
    if change["action"] != "updated":
        return ""
    steps = [f"{operation['op']} {operation['path']}" for operation in change["patch"]]
    more = f" and {len(steps) - _PATHS_SHOWN} more" if len(steps) > _PATHS_SHOWN else ""
    return f": {', '.join(steps[:_PATHS_SHOWN])}{more}"

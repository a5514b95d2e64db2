"""The verdict is Ansible's own: exit code 0 and a final recap. The events only explain it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ansible_collections.trimtab.k8s.plugins.plugin_utils._failures import (
    Failure,
    Ledger,
    message_of,
    place_of,
    summarize,
)
from trimtab.run.verdict import wording

_HOST = "localhost"
_MAX_ITEMS = 50


@dataclass(frozen=True)
class Recap:
    """Ansible's counts for the host `localhost`. They can disagree with the verdict."""

    ok: int
    changed: int
    skipped: int
    failures: int
    completion: str
    """When the play ended, such as `2026-06-25T15:02:36.123456+00:00`."""


@dataclass(frozen=True)
class Verdict:
    succeeded: bool
    message: str
    """Why the run failed, naming only the fatal failures. Empty after a success."""
    failures: tuple[Failure, ...]
    recap: Recap | None


class Judge:
    """Follows one run's events as they come, in memory that does not grow with them."""

    def __init__(self) -> None:
        self._ledger = Ledger()
        self._errors = wording.ErrorText()
        self._failed_items: list[tuple[str, str, str]] = []
        self._rescues_are_reported = False
        self._stats: Mapping[str, Any] | None = None
        self._recap: Recap | None = None
        self._current_task: str | None = None

    @property
    def current_task(self) -> str | None:
        """The task that began last, as `name (file:line)`, while the play is under way."""
        return self._current_task

    def observe(self, event: Mapping[str, Any]) -> None:
        data = event.get("event_data") or {}
        host, task_uuid = str(data.get("host", "")), str(data.get("task_uuid", ""))
        match event.get("event"):
            case "trimtab_on_start":
                self._rescues_are_reported = True
            case "trimtab_on_rescued":
                self._ledger.rescued(host, data.get("failed_task_uuid", ""))
            case "playbook_on_play_start":
                self._ledger.play_started()
                self._current_task = None
            case "playbook_on_task_start":
                self._errors.clear()
                self._failed_items.clear()
                self._current_task = wording.task_at(
                    str(data.get("task", "")), *place_of(data.get("task_path"))
                )
            case "runner_on_start":
                self._ledger.task_started(host)
            case "runner_item_on_failed" if len(self._failed_items) < _MAX_ITEMS:
                self._failed_items.append((host, task_uuid, _failure(data).message))
            case "runner_on_failed":
                self._ledger.failed(self._with_items(_failure(data), task_uuid), task_uuid)
                self._errors.clear()
            case "runner_on_unreachable":
                self._ledger.unreachable(_failure(data), task_uuid)
                self._errors.clear()
            case "playbook_on_stats":
                self._stats = {name: _counts(data, name) for name in ("dark", "rescued")}
                self._recap = _recap(data, str(event.get("created", "")))
                self._current_task = None
            case "error" | "verbose" as kind:
                self._errors.add(str(event.get("stdout") or ""), is_error=kind == "error")

    def verdict(self, exit_code: int | None, problem: str | None = None) -> Verdict:
        """Judge the run. `problem` is a cause from outside Ansible, and always means failure."""
        succeeded = exit_code == 0 and self._recap is not None and problem is None
        if self._stats is not None and not self._rescues_are_reported:
            self._ledger.assume_rescued(self._stats["rescued"])
        failures = self._ledger.settle(succeeded, self._stats["dark"] if self._stats else None)
        if succeeded:
            return Verdict(True, "", failures, self._recap)
        lines = [wording.blame(failure) for failure in failures if failure.handling == "fatal"]
        if problem or not lines or self._recap is None:
            cause = problem or self._errors.text(exit_code) or wording.ending(exit_code)
            lines.insert(0, wording.during(cause, self._current_task))
        return Verdict(False, wording.join(lines), failures, self._recap)

    def _with_items(self, failure: Failure, task_uuid: str) -> Failure:
        """A loop's own result may say only that "one or more items failed"."""
        own = (text for *key, text in self._failed_items if key == [failure.host, task_uuid])
        return replace(failure, message=summarize(own) or failure.message)


def verdict_of(events: Iterable[Mapping[str, Any]], exit_code: int | None) -> Verdict:
    """Judge a run from any ansible-runner event stream and its `rc`."""
    judge = Judge()
    for event in events:
        judge.observe(event)
    return judge.verdict(exit_code)


def _failure(data: Mapping[str, Any]) -> Failure:
    result = data.get("res")
    file, line = place_of(data.get("task_path"))
    message = message_of(result) if isinstance(result, Mapping) else ""
    return Failure(
        task=wording.short(str(data.get("task", ""))),
        file=file,
        line=line,
        host=str(data.get("host", "")),
        message=message.removesuffix(f" (at {file}:{line})"),
        handling="ignored" if data.get("ignore_errors") else "fatal",
    )


def _counts(stats: Mapping[str, Any], name: str) -> Mapping[str, int]:
    counts = stats.get(name)
    return counts if isinstance(counts, Mapping) else {}


def _recap(stats: Mapping[str, Any], created: str) -> Recap:
    ok, changed, skipped, failures = (
        _counts(stats, name).get(_HOST, 0) for name in ("ok", "changed", "skipped", "failures")
    )
    return Recap(ok, changed, skipped, failures, wording.timestamp(created))

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Tells ignored, rescued and fatal failures apart. It imports nothing of Ansible.

Ansible reports a failure without saying what will become of it. `Rescues` watches task objects
inside a callback and sees a `rescue` begin. `Ledger` keeps the failures and classes them, from a
callback or from events. A callback that wants both feeds the one into the other:

    v2_playbook_on_play_start   ledger.play_started()
    v2_playbook_on_task_start   for pair in rescues.announced(task): ledger.rescued(*pair)
    v2_runner_on_start          for pair in rescues.started(host, task): ledger.rescued(*pair)
                                ledger.task_started(host)
    v2_runner_on_failed         ledger.failed(...), and unless ignored rescues.failed(host, task)
    v2_runner_on_unreachable    ledger.unreachable(...)
    v2_playbook_on_stats        ledger.settle(...)
"""

from __future__ import annotations

import re
import signal
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

Handling = Literal["ignored", "rescued", "fatal"]

MAX_FAILURES = 100
MAX_MESSAGE_CHARACTERS = 2000
_MAX_ITEMS_NAMED = 5
# ansible-core 2.18 quotes the lines around an error, and those can hold secrets.
_PLACE_AND_SOURCE = re.compile(r"\n\nThe error appears to be in '(.*)': line (\d+)(?s:.*)")


@dataclass(frozen=True)
class Failure:
    task: str
    file: str
    line: int
    host: str
    message: str
    """Empty under `no_log`."""
    handling: Handling = "fatal"


def place_of(task_path: str | None) -> tuple[str, int]:
    """Split Ansible's `file:line`. The line is 0 where Ansible knows none."""
    file, _, line = (task_path or "").rpartition(":")
    return (file, int(line)) if line.isdecimal() else (task_path or "", 0)


def clip(text: str) -> str:
    if len(text) <= MAX_MESSAGE_CHARACTERS:
        return text
    return text[: MAX_MESSAGE_CHARACTERS - 3] + "..."


def summarize(item_messages: Iterable[str]) -> str:
    """Join the first few different messages of a loop's failed items."""
    return clip("; ".join(list(dict.fromkeys(filter(None, item_messages)))[:_MAX_ITEMS_NAMED]))


def message_of(result: Mapping[str, Any]) -> str:
    """Say why a task failed, from its result, and say nothing of a result under `no_log`."""
    if "censored" in result or result.get("_ansible_no_log"):
        return ""
    items = result.get("results")
    if isinstance(items, list):
        failed = (
            message_of(item)
            for item in items
            if isinstance(item, Mapping) and (item.get("failed") or item.get("unreachable"))
        )
        if summary := summarize(failed):
            return summary
    message = str(result.get("msg") or result.get("reason") or result.get("message") or "").strip()
    message = _PLACE_AND_SOURCE.sub(r" (at \1:\2)", message)
    if result.get("rc"):
        message = _with_how_it_ended(message, result)
    if not message and result.get("failed_when_result"):
        return "The failed_when condition was met"
    if not message and result.get("attempts"):
        return f"The until condition was not met in {result['attempts']} attempts"
    return clip(message)


def _with_how_it_ended(message: str, result: Mapping[str, Any]) -> str:
    """Add what is known of a command that failed, or of a module that gave no answer."""
    is_module = "module_stderr" in result
    if signal_name := _fatal_signal(result["rc"]):
        killed = f"{'The module' if is_module else 'The command'} was killed by {signal_name}"
        if signal_name == "SIGKILL":
            killed += ", which usually means that memory ran out"
        generic = is_module or not message or "non-zero return code" in message
        message = killed if generic else f"{killed}: {message}"
    stderr = result.get("module_stderr" if is_module else "stderr")
    last_line = stderr.strip().rpartition("\n")[2] if isinstance(stderr, str) else ""
    if not last_line or (signal_name and last_line.endswith("Killed")):  # the shell's own remark
        return message
    return f"{message.rstrip('.')}: {last_line}" if message else last_line


def _fatal_signal(code: object) -> str | None:
    # A shell adds 128, but programs also choose such codes, so only SIGKILL's is believed.
    if code == 128 + signal.SIGKILL:
        return "SIGKILL"
    return next((each.name for each in signal.Signals if code == -each), None)


class Rescues:
    """Sees which failures are rescued: those inside a block whose `rescue` then starts.

    Its methods give the (host, task UUID) of each failure that has just turned out rescued.
    """

    def __init__(self) -> None:
        self._waiting: list[tuple[str, str, frozenset[str]]] = []
        self._around_flush: frozenset[str] = frozenset()

    def failed(self, host: str, task: Any) -> None:
        guards = _blocks_around(task, "block")
        if hasattr(task, "notified_hosts"):
            # A handler is written outside the block that it runs in, which is that of the flush.
            guards |= self._around_flush
        if guards:
            self._waiting.append((host, str(task._uuid), guards))

    def announced(self, task: Any) -> list[tuple[str, str]]:
        """Note a task's banner, which is all that a callback hears of a `meta` task."""
        if task.action.rpartition(".")[2] != "meta":
            return []
        self._around_flush = _blocks_around(task, "block")
        return self.started(None, task)

    def started(self, host: str | None, task: Any) -> list[tuple[str, str]]:
        if not self._waiting:
            return []
        rescuing = _blocks_around(task, "rescue")
        rescued = [
            entry for entry in self._waiting if host in (None, entry[0]) and entry[2] & rescuing
        ]
        self._waiting = [entry for entry in self._waiting if entry not in rescued]
        return [(failed_host, task_uuid) for failed_host, task_uuid, _ in rescued]


def _blocks_around(task: Any, section: str) -> frozenset[str]:
    """Name the blocks that have a `rescue` and hold the task, at any depth, in `section`."""
    # Ansible copies parents without their tasks, but every copy keeps the YAML it was read from.
    return frozenset(
        str(parent._uuid)
        for child, parent in _lineage(task)
        if isinstance(source := getattr(parent, "_ds", None), Mapping)
        and source.get("rescue")
        and any(entry is getattr(child, "_ds", None) for entry in source.get(section) or ())
    )


def _lineage(task: Any) -> Iterator[tuple[Any, Any]]:
    while (parent := getattr(task, "_parent", None)) is not None:
        yield task, parent
        task = parent


@dataclass
class _Entry:
    failure: Failure
    task_uuid: str
    play: int
    unreachable: bool = False

    @property
    def open(self) -> bool:
        return self.failure.handling == "fatal"

    def close(self, handling: Handling) -> None:
        self.failure = replace(self.failure, handling=handling)


class Ledger:
    """The failures of one run, in order. Each counts as fatal until it is seen to be handled."""

    def __init__(self) -> None:
        self._entries: list[_Entry] = []
        self._play = 0

    def play_started(self) -> None:
        self._play += 1

    def task_started(self, host: str) -> None:
        """A host that goes on was not stopped by being unreachable, or by an earlier play."""
        for entry in self._open(host):
            if entry.unreachable or entry.play < self._play:
                entry.close("ignored")

    def failed(self, failure: Failure, task_uuid: str) -> None:
        """Record a failure, whose handling is `ignored` under `ignore_errors` and else `fatal`."""
        self._add(_Entry(failure, task_uuid, self._play))

    def unreachable(self, failure: Failure, task_uuid: str) -> None:
        self._add(_Entry(failure, task_uuid, self._play, unreachable=True))

    def rescued(self, host: str, task_uuid: str) -> None:
        for entry in self._open(host):
            if entry.task_uuid == task_uuid and not entry.unreachable:
                entry.close("rescued")

    def assume_rescued(self, counts: Mapping[str, int]) -> None:
        """Stand in for `Rescues` with the recap's counts, taking each host's first failures."""
        for host, count in counts.items():
            failed = [e for e in self._entries if e.failure.host == host and not e.unreachable]
            for entry in [e for e in failed if e.failure.handling != "ignored"][:count]:
                entry.close("rescued")

    def settle(self, succeeded: bool, dark: Mapping[str, int] | None = None) -> tuple[Failure, ...]:
        """Class every failure. `dark` is the recap's count of unreachable results by host."""

        def was_harmless(entry: _Entry) -> bool:
            if entry.unreachable and dark is not None and not dark.get(entry.failure.host):
                return True
            return succeeded

        return tuple(
            replace(entry.failure, handling="ignored")
            if entry.open and was_harmless(entry)
            else entry.failure
            for entry in self._entries
        )

    def _open(self, host: str) -> list[_Entry]:
        return [entry for entry in self._entries if entry.open and entry.failure.host == host]

    def _add(self, entry: _Entry) -> None:
        self._entries.append(entry)
        if len(self._entries) > MAX_FAILURES:
            handled = (index for index, old in enumerate(self._entries) if not old.open)
            del self._entries[next(handled, 0)]

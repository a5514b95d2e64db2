"""Words a verdict: short enough for a status condition, and enough to find the cause."""

import re
import signal
from collections import deque

from ansible_collections.trimtab.k8s.plugins.plugin_utils._failures import Failure, clip

_MAX_LINES = 10
_MAX_NAME_CHARACTERS = 200
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|\r")
_ERROR_PREFIX = re.compile(r"(ERROR!|\[ERROR\]:|ERROR:|ansible-playbook: error:)\s*")
# Ansible quotes the lines around an error, and those can hold secrets.
_SOURCE_EXCERPT = re.compile(r"The offending line appears to be:|\s*\d+( |$)|\s*\^ column")
_DEAD_WORKER = "A worker was found in a dead state"


def short(name: str) -> str:
    return name if len(name) <= _MAX_NAME_CHARACTERS else name[: _MAX_NAME_CHARACTERS - 3] + "..."


def task_at(task: str, file: str, line: int) -> str:
    if not file:
        return short(task)
    return f"{short(task)} ({file}:{line})" if line else f"{short(task)} ({file})"


def blame(failure: Failure) -> str:
    text = task_at(failure.task, failure.file, failure.line)
    if failure.host != "localhost":
        text += f" on {failure.host}"
    return f"{text}: {failure.message}" if failure.message else f"{text} failed"


def during(cause: str, task: str | None) -> str:
    return f"{cause.rstrip('.')}; the last task was {task}" if task else cause


def ending(exit_code: int | None) -> str:
    """Say how Ansible ended, when nothing says why."""
    if exit_code is None:
        return "Ansible was killed"
    if exit_code < 0:
        names = {member.value: member.name for member in signal.Signals}
        return f"Ansible was killed by {names.get(-exit_code, f'signal {-exit_code}')}"
    if exit_code == 0:
        return "Ansible ended without a play recap"
    return f"Ansible exited with code {exit_code}"


def join(lines: list[str]) -> str:
    if len(lines) > _MAX_LINES:
        lines = [*lines[:_MAX_LINES], f"and {len(lines) - _MAX_LINES} more"]
    return "\n".join(lines)


def timestamp(created: str) -> str:
    """Spell an event's time with an offset and without trailing zeros."""
    found = re.fullmatch(r"(.+T[\d:]+)(?:(\.\d*?)0*)?(Z|[+-]\d\d:\d\d)?", created)
    if not found:
        return created
    seconds, fraction, offset = found.groups("")
    return seconds + fraction.rstrip(".") + (offset if offset not in ("", "Z") else "+00:00")


class ErrorText:
    """The last error that Ansible printed outside any task's result, such as a syntax error.

    It comes as one `error` event, or as a `verbose` event for each line if Ansible failed before
    it had loaded its callbacks.
    """

    def __init__(self) -> None:
        self._error: list[str] = []
        self._reading = False
        self._tail: deque[str] = deque(maxlen=1)

    def clear(self) -> None:
        self._error, self._reading = [], False
        self._tail.clear()

    def add(self, printed: str, is_error: bool) -> None:
        lines = _TERMINAL_CODES.sub("", printed[:20_000]).splitlines()
        if is_error:
            self._error, self._reading = [], True
        for line in filter(str.strip, lines):
            if prefix := _ERROR_PREFIX.match(line):
                self._error, self._reading = [line[prefix.end() :]], True
            elif _SOURCE_EXCERPT.match(line) or line.startswith(("usage:", "the full traceback")):
                self._reading = False
            elif self._reading and len(self._error) < _MAX_LINES:
                self._error.append(line.strip())
            elif re.match(r"[\w.]+(Error|Exception)\b", line):
                self._tail.append(line)
        if is_error:
            self._reading = False

    def text(self, exit_code: int | None) -> str:
        if exit_code is None or exit_code <= 0:
            return ""
        text = " ".join(self._error or self._tail)
        if _DEAD_WORKER in text:
            return "A worker process of Ansible was killed, which usually means that memory ran out"
        return clip(text)

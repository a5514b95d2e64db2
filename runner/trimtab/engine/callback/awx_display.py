"""ansible-runner's own callback, with two changes. Ansible finds this file first, by its name.

It frames events with the run's secret mark (see `jobs/output.py`), and it shortens the result of a
failure that ansible-runner would drop whole for its size.
"""

from __future__ import annotations

import io
import os
import re
from pathlib import Path
from typing import IO, Any

from ansible_runner.display_callback.callback.awx_display import (
    DOCUMENTATION,
    CallbackModule,
    event_context,
)

__all__ = ["DOCUMENTATION", "CallbackModule"]

_FAILURES = (
    "runner_item_on_failed",
    "runner_on_async_failed",
    "runner_on_failed",
    "runner_on_unreachable",
)
_KEPT_AT_EACH_END = 8000

_dump, _describe_event = event_context.dump, event_context.get_begin_dict


def _take_mark() -> str:
    """Only the play gets it, and not an `ansible-playbook` that one of its tasks starts."""
    file = Path(os.environ["AWX_ISOLATED_DATA_DIR"], "mark")
    try:
        mark = file.read_text()
    except FileNotFoundError:
        return "\x1b[K"
    file.unlink()
    return mark


def _dump_marked(stream: IO[str], data: object, flush: bool = False) -> None:
    frame = io.StringIO()
    _dump(frame, data)
    with event_context.display_lock:
        stream.write(frame.getvalue().replace("\x1b[K", _mark))
        if flush:
            stream.flush()


def _describe_with_cause() -> dict[str, Any]:
    event: dict[str, Any] = _describe_event()
    if event["event"] in _FAILURES and event["event_data"].get("res") == {}:
        event["event_data"]["res"] = {
            name: _shortened(value)
            for name, value in event_context.get()["res"].items()
            if name == "msg" or isinstance(value, (str, int))
        }
    return event


def _shortened(value: object) -> object:
    if len(text := str(value)) <= 2 * _KEPT_AT_EACH_END:
        return value
    # Not inside a word: the runner could not recognise half of a secret, to mask it.
    head = re.sub(r"(?<=\s)\S+\Z", "", text[:_KEPT_AT_EACH_END])
    tail = re.sub(r"\A\S+(?=\s)", "", text[-_KEPT_AT_EACH_END:])
    return f"{head} [cut short] {tail}"


_mark = _take_mark()
event_context.dump = _dump_marked
event_context.get_begin_dict = _describe_with_cause

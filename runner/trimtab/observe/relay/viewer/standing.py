"""How a resource stands, from its status and from what replicas say. Pure.

`succeeded` is said only on the word of the replica that runs the resource, and of its present spec.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from click import style

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.conditions import condition
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.objects import dig
from trimtab.controller.status.conditions import says_paused
from trimtab.model import objects, steering
from trimtab.model.durations import format_duration
from trimtab.model.objects import Key, Object
from trimtab.observe.relay.wire import Message
from trimtab.run.records import describe_object
from trimtab.run.transcript import printable

Standing = dict[str, Any]

_HEADINGS = (
    "NAMESPACE",
    "NAME",
    "VERDICT",
    "LAST RUN",
    "TOOK",
    "NEXT RUN",
    "PAUSED",
    "FAILING TASK",
)
_COLOURS = {"succeeded": "green", "failed": "red"}
_LONGEST_TASK = 100
_WRITING_TIME = timedelta(seconds=5)


def standing(key: Key, obj: Object, rows: Sequence[Message], *, left_out: bool) -> Standing:
    """Return one item of `trimtab get -o json`."""
    holder, last = holder_of(rows), _last_run(obj, rows)
    paused = steering.is_paused(obj)
    return {
        "resource": describe_object(key),
        "verdict": "unwatched" if left_out else _verdict(obj, last, is_heard=bool(holder)),
        "lastRun": last,
        "running": holder and holder["running"],
        "next": holder and holder["next"],
        "paused": paused,
        "deleting": objects.is_deleting(obj),
        "failingTask": last["task"] if last and last["state"] == "failed" else None,
        "replica": holder and holder["replica"],
    }


def holder_of(rows: Sequence[Message]) -> Message | None:
    return next((row for row in rows if row["holds"]), None)


def is_held(obj: Object, rows: Sequence[Message]) -> bool:
    """Say whether a pause has taken hold: no run is in flight, and none will start."""
    holder = holder_of(rows)
    is_still = holder and holder["paused"] and not holder["busy"]
    return steering.is_paused(obj) and bool(says_paused(obj) or is_still)


def _verdict(obj: Object, last: Message | None, *, is_heard: bool) -> str:
    if last and last["state"] == "failed":
        return "failed"
    if not is_heard:
        return "unknown"
    if not last or last["generation"] != objects.generation(obj):
        return "pending"
    return str(last["state"])


def _last_run(obj: Object, rows: Sequence[Message]) -> Message | None:
    """Records go with their pod, and then the status may know of a later run than those left."""
    runs = [row["last"] for row in rows if row["last"]]
    recorded = max(runs, key=lambda run: _moment(run["ended"]), default=None)
    stored = _in_status(obj)
    if (
        recorded
        and stored
        and _moment(stored["ended"]) - _WRITING_TIME > _moment(recorded["ended"])
    ):
        return stored
    return recorded or stored


def _in_status(obj: Object) -> Message | None:
    failure, running = condition(obj, "Failure"), condition(obj, "Running")
    if failure.get("status") == "True":
        state, telling = "failed", failure
    elif running.get("reason") in ("Successful", "Requeued"):
        state, telling = (
            {"Successful": "succeeded", "Requeued": "requeued"}[running["reason"]],
            running,
        )
    else:
        return None
    ended = dig(telling, "ansibleResult", "completion") or telling.get("lastTransitionTime")
    return {
        "id": None,
        "state": state,
        "generation": telling.get("observedGeneration", None if objects.generation(obj) else 0),
        "ended": ended,
        "seconds": None,
        "task": str(telling.get("message", "")).partition("\n")[0] if state == "failed" else "",
    }


_NEVER = datetime.fromtimestamp(0, UTC)


def _moment(text: object) -> datetime:
    with suppress(ValueError):  # anyone may have written the status
        moment = datetime.fromisoformat(str(text))
        return max(moment.replace(tzinfo=moment.tzinfo or UTC), _NEVER)
    return _NEVER


def table(items: Sequence[Standing], now: datetime, *, namespaces: bool) -> Iterator[str]:
    with_kind = len({item["resource"]["kind"] for item in items}) > 1
    rows = [_HEADINGS, *(_cells(item, now, with_kind) for item in items)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        if row is not _HEADINGS:
            cells[2] = style(cells[2], fg=_COLOURS.get(row[2], "yellow"))
        yield "   ".join(cells if namespaces else cells[1:]).rstrip()


def _cells(item: Standing, now: datetime, with_kind: bool) -> tuple[str, ...]:
    resource, last = item["resource"], item["lastRun"] or {}
    ended = _moment(last.get("ended"))
    task = " ".join(printable(item["failingTask"] or "").split())
    return (
        resource["namespace"] or "-",
        printable(f"{resource['kind'].lower()}/" * with_kind + resource["name"]),
        printable(item["verdict"]),
        "-" if ended == _NEVER else f"{_roughly((now - ended).total_seconds())} ago",
        "-" if last.get("seconds") is None else format_duration(last["seconds"]),
        _next(item),
        "yes" if item["paused"] else "no",
        task if len(task) <= _LONGEST_TASK else task[: _LONGEST_TASK - 3] + "...",
    )


def _next(item: Standing) -> str:
    upcoming = item["next"]
    if item["running"]:
        return "running"
    if not item["replica"]:
        return "-"
    if item["paused"]:
        return "on resume" if upcoming and not upcoming["inSeconds"] else "-"
    if not upcoming:
        return "on change"
    return f"in {_roughly(upcoming['inSeconds'])}" if upcoming["inSeconds"] else "queued"


def _roughly(seconds: float) -> str:
    unit = 1 if seconds < 600 else 60 if seconds < 86400 else 3600
    return format_duration(max(round(seconds / unit), 0) * unit)

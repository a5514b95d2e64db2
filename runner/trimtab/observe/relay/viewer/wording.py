"""Puts runs into words. Pure. Text comes out styled; the printer drops that off a terminal."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from click import style

from trimtab.model.durations import format_duration
from trimtab.run.records import Summary
from trimtab.run.transcript import printable

_STATE_COLOURS = {"succeeded": "green", "failed": "red", "running": "cyan", "stopped": "yellow"}
_LINE_COLOURS = {
    "ok:": "green",
    "changed:": "yellow",
    "skipping:": "cyan",
    "included:": "cyan",
    "...ignoring": "cyan",
    "fatal:": "red",
    "failed:": "red",
    "[ERROR]": "red",
    "[WARNING]": "magenta",
}
_LINE_START = re.compile("|".join(map(re.escape, _LINE_COLOURS)))
_WRITES_SHOWN = 20
_READS_SHOWN = 5
_SLOWEST_SHOWN = 3
_LABEL_WIDTH = 10


def ansible_output(text: str) -> str:
    """Colour as Ansible does: a result's first line sets the colour of the rest."""
    lines, colour = [], None
    for line in printable(text).split("\n"):
        if start := _LINE_START.match(line):
            colour = _LINE_COLOURS[start[0]]
        lines.append(style(line, fg=colour) if colour else line)
    return "\n".join(lines)


def run_heading(run: Summary) -> str:
    started = datetime.fromisoformat(run["started"]).astimezone()
    lines = [f"Run {run['id']} on {run['replica']} at {started:%Y-%m-%d %H:%M:%S %Z}"]
    lines += [f"Trigger: {cause['text']}" for cause in run["causes"]]
    return "\n".join(style(f"=== {printable(line)}", bold=True) for line in lines)


def run_ending(run: Summary) -> str:
    lines = [f"=== {_verdict(run).capitalize()}", *run.get("message", "").splitlines()]
    return "\n" + style(printable("\n".join(lines)), fg=_STATE_COLOURS.get(run["state"])) + "\n"


def explanation(answer: dict[str, Any], now: datetime, *, profile: bool = False) -> Iterator[str]:
    """Word what `trimtab why -o json` prints."""
    yield style(_name(answer["resource"]), bold=True)
    if holder := answer["replica"]:
        yield from _field("Runs on", [f'{holder["name"]}, peer group "{holder["group"]}"'])
    yield from _field("Next run", [_next_run(answer)])
    if skipped := answer.get("skipped"):
        yield from _field("No play", _skips(skipped, now))
    if hindrance := answer.get("mustPlay"):
        yield from _field("Plays", [f"at the next pass too, since {hindrance}"])
    if not answer["runs"] and not skipped:
        yield "\nNo run is on record. A replica's records go with its pod."
    for run in answer["runs"]:
        yield ""
        yield from _run(run, now)
        if profile:
            yield from _profile(run)


def _next_run(answer: dict[str, Any]) -> str:
    if not answer["replica"]:
        return "unknown: no replica holds its Lease at present"
    if not answer["watched"]:
        return "never: the watch's selector leaves it out"
    under_way = any(run["state"] == "running" for run in answer["runs"])
    upcoming = answer["next"]
    if answer.get("paused"):
        is_due = upcoming and not upcoming["inSeconds"]
        return "none while it is paused" + (
            f"; waiting: {upcoming['cause']['text']}" if is_due else ""
        )
    if not upcoming:
        return "decided when this run ends" if under_way else "when something changes"
    if upcoming["inSeconds"]:
        when = f"in {format_duration(upcoming['inSeconds'])}"
    else:
        when = "after this one" if under_way else "as soon as a worker is free"
    return f"{when} ({upcoming['cause']['text']})"


def _skips(skipped: dict[str, Any], now: datetime) -> list[str]:
    count, run = skipped["count"], skipped["since"]
    passes = "one pass," if count == 1 else f"{count} passes, the last"
    return [
        f"skipped {passes} {_age(skipped['at'], now)} ago ({skipped['cause']['text']})",
        f"all is as run {run['id']} found it, which succeeded in {_took(run['seconds'])}, "
        f"{_age(run['ended'], now)} ago",
    ]


def _age(moment: str, now: datetime) -> str:
    return format_duration(max(round((now - datetime.fromisoformat(moment)).total_seconds()), 0))


def _run(run: Summary, now: datetime) -> Iterator[str]:
    age = _age(run["started"], now)
    verdict = style(printable(_verdict(run)), fg=_STATE_COLOURS.get(run["state"]), bold=True)
    what = "finalizer run" if run["finalizing"] else "run"
    facts = f"{what} {run['id']}, generation {run['generation']}, on {run['replica']}"
    yield f"{age} ago: {verdict} ({printable(facts)})"
    yield from _field("Trigger", [cause["text"] for cause in run["causes"]])
    yield from _field("Because", [run["difference"]] if run.get("difference") else [])
    yield from _field("At task", [run["task"]] if run.get("task") else [])
    yield from _field("Failure", run.get("message", "").splitlines())
    for handling in ("rescued", "ignored"):
        failures = [each for each in run.get("failures", ()) if each["handling"] == handling]
        yield from _field(handling.capitalize(), list(dict.fromkeys(map(_failure, failures))))
    if "reads" in run:
        reads = [_read(each) for each in run["reads"][:_READS_SHOWN]]
        yield from _field("Read", _and_more(reads, run["readCount"]))
    if "writes" in run:
        writes = [_write(each) for each in run["writes"][:_WRITES_SHOWN]]
        yield from _field("Wrote", _and_more(writes, run["writeCount"]) or ["nothing"])
    outside = [f"{each['task']} ({each['means']})" for each in run.get("outside", ())]
    yield from _field("Outside", _and_more(outside[:_READS_SHOWN], len(outside)))
    slowest = run.get("slowestTasks", [])[:_SLOWEST_SHOWN]
    yield from _field("Slowest", [f"{_took(each['seconds'])} {each['task']}" for each in slowest])


def _profile(run: Summary) -> Iterator[str]:
    if not (profile := run.get("profile")):
        cause = "the run has not ended" if run["state"] == "running" else "none was recorded"
        yield from _field("Profile", [cause])
        return
    yield style(
        f"\n  {'TIME':>8} {'SHARE':>6} {'TIMES':>6} {'CALLS':>6} {'IN API':>8}  TASK", bold=True
    )
    for each in profile["tasks"]:
        share = each["seconds"] / (run["seconds"] or 1)
        place = f" ({each['file']}:{each['line']})" if each["file"] else ""
        yield (
            f"  {each['seconds']:7.3f}s {share:6.0%} {each['count']:6} {each['calls']:6} "
            f"{each['callSeconds']:7.3f}s  {' '.join(printable(each['task'] + place).split())}"
        )
    if profile["calls"]:
        yield style(f"\n  {'TIME':>8} {'CALLS':>6} {'LONGEST':>8}  API CALL", bold=True)
    for each in profile["calls"]:
        resource, slash, part = each["resource"].partition("/")
        call = f"{each['verb']} {'.'.join(filter(None, [resource, each['group']]))}{slash}{part}"
        figures = f"{each['seconds']:7.3f}s {each['count']:6} {each['longest']:7.3f}s"
        yield f"  {figures}  {' '.join(printable(call).split())}"


def _verdict(run: Summary) -> str:
    link = {"succeeded": "in", "running": "for"}.get(run["state"], "after")
    return f"{run['state']} {link} {_took(run['seconds'])}"


def _took(seconds: float) -> str:
    return f"{seconds:.2f}s" if seconds < 1 else format_duration(seconds)


def _failure(failure: dict[str, Any]) -> str:
    place = f" ({failure['file']}:{failure['line']})" if failure["file"] else ""
    message = failure["message"].partition("\n")[0]
    return f"{failure['task']}{place}" + (f": {message}" if message else "")


def _and_more(lines: list[str], count: int) -> list[str]:
    return [*lines, f"and {count - len(lines)} more"] if count > len(lines) else lines


def _read(read: dict[str, Any]) -> str:
    obj = read["object"]
    if obj["name"]:
        return _name(obj) + (" (absent)" if read["absent"] else "")
    place = f" in {obj['namespace']}" if obj["namespace"] else ""
    selectors = ",".join(filter(None, [read["labelSelector"], read["fieldSelector"]]))
    return f"each {obj['kind']}{place}" + (f" with {selectors}" if selectors else "")


def _write(write: dict[str, Any]) -> str:
    part = f" ({write['subresource']})" if write["subresource"] else ""
    return f"{write['verb']} {_name(write['object'])}{part}"


def _name(obj: dict[str, str]) -> str:
    place = "/".join(filter(None, [obj["namespace"], obj["name"]]))
    return f"{obj['kind']} {place}"


def _field(label: str, lines: Sequence[str]) -> Iterator[str]:
    for number, line in enumerate(lines):
        yield f"  {'' if number else f'{label}:':<{_LABEL_WIDTH}}{printable(line)}"

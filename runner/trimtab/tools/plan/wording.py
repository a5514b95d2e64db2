"""A plan as text for people, and as data for programs. Pure."""

import difflib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import click
import yaml

from trimtab.model.objects import Object
from trimtab.model.plan import Change
from trimtab.run.records import describe_object
from trimtab.run.transcript import printable
from trimtab.tools.plan.outcome import CHANGES, CLEAN, INCOMPLETE, Planned, exit_code

_RESULTS = {CLEAN: "unchanged", CHANGES: "changed", INCOMPLETE: "incomplete"}
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_SIGNS = {"create": "+", "update": "~", "delete": "-", "replace": "-/+", "transient": "+/-"}


class _Dumper(yaml.SafeDumper):
    """Gives each line of a text a line of the diff."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, "|" if "\n" in data else None)

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)


def as_data(plans: Sequence[Planned], error: str = "") -> dict[str, Any]:
    code = INCOMPLETE if error else exit_code(plans)
    return {
        "result": _RESULTS[code],
        "complete": code != INCOMPLETE,
        "error": error or None,
        "resources": [
            {
                **describe_object(plan.key),
                "result": _RESULTS[plan.code],
                "finalizing": plan.finalizing,
                "changes": list(map(_change_as_data, plan.forecast.changes)),
                "incomplete": [
                    {"task": gap.task or None, "message": gap.message} for gap in plan.forecast.gaps
                ],
                "notes": list(plan.forecast.notes),
            }
            for plan in plans
        ],
    }


def _change_as_data(change: Change) -> dict[str, Any]:
    return {
        "action": change.action,
        **describe_object(change.key),
        "restarts": bool(change.restart and change.restart.happens),
        "restartReason": change.restart and change.restart.reason,
        "unchecked": change.unchecked or None,
        "patch": change.patch,
        "before": change.before,
        "after": change.after,
    }


def lines_of(plan: Planned) -> Iterator[str]:
    forecast = plan.forecast
    found = [_counted(len(forecast.changes), "change")] if forecast.changes else []
    state = ", ".join(found + ["incomplete"] * bool(forecast.gaps)) or "no change"
    yield click.style(f"{plan.key}{' (being deleted)' * plan.finalizing}: {state}", bold=True)
    for change in forecast.changes:
        yield ""
        title = printable(f"  {_SIGNS[change.action]} {change.action} {change.key}")
        yield click.style(title, bold=True)
        for line in _diff(change.before, change.after):
            yield click.style(f"    {printable(line)}", fg=_COLOURS.get(line[:1]))
        if change.unchecked:
            yield printable(f"    The server could not check this: {change.unchecked}.")
    remarks = [*_remarks(plan)]
    yield from [""] * bool(forecast.changes and remarks)
    for remark, colour in remarks:
        yield click.style("  " + printable(remark).replace("\n", "\n    "), fg=colour)
    yield from [""] * bool(forecast.changes or remarks)


def _remarks(plan: Planned) -> Iterator[tuple[str, str | None]]:
    for change in plan.forecast.changes:
        if restart := change.restart:
            verb = "would restart" if restart.happens else "keeps its pods"
            yield f"{change.key} {verb}: {restart.reason}.", "yellow"
    for gap in plan.forecast.gaps:
        yield f"Incomplete: {f'task [{gap.task}]: ' if gap.task else ''}{gap.message}", "red"
    for note in plan.forecast.notes:
        yield f"Note: {note}.", None


def summary(plans: Sequence[Planned]) -> str:
    if not plans:
        return "No resources to plan."
    results = Counter(plan.code for plan in plans)
    changes = [change for plan in plans for change in plan.forecast.changes]
    restarting = {change.key for change in changes if change.restart and change.restart.happens}
    parts = [f"{results[code]} {name}" for code, name in _RESULTS.items() if results[code]]
    text = f"{_counted(len(plans), 'resource')}: {', '.join(parts)}."
    if restarting:
        text += f" {_counted(len(restarting), 'workload')} would restart."
    return text + (" The real run may do more than is shown." if results[INCOMPLETE] else "")


def _diff(before: Object | None, after: Object | None) -> list[str]:
    old, new = (
        yaml.dump(each, Dumper=_Dumper, allow_unicode=True, width=2**30).split("\n")[:-1]
        if each
        else []
        for each in (before, after)
    )
    lines = list(difflib.unified_diff(old, new, lineterm=""))[2:]
    return lines if old and new else lines[1:]


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"

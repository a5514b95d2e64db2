# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turn the options that name sources into one release, whatever form the vendor ships it in."""

from __future__ import annotations

from typing import Any

from .._module import Task
from .._rules.errors import InputError, refuse
from .chart import rendering as charts
from .loading import load as read
from .release import Release


def source_options() -> dict[str, Any]:
    """Return the argument spec of the doc fragment `trimtab.k8s.sources`."""
    return {
        "src": {"type": "list", "elements": "path"},
        **charts.chart_options(),
    }


def load(task: Task, recall: charts.Recall | None = None) -> Release:
    """Return what `src` holds, then what `definition` does. All problems are reported at once."""
    problems: list[str] = []
    parts = [charts.render(task, task.params["chart"], recall)] if task.params["chart"] else []
    for given in task.params["src"] or ():
        try:
            parts.append(_load_one(task, given, recall))
        except InputError as error:
            problems += error.problems
    problems = problems or charts.misplaced_options(task.params, parts)
    release = sum(parts, Release())
    try:
        release += Release(read(task.module, (), task.params.get("definition")))
    except InputError as error:
        problems += error.problems
    refuse(problems)
    return release


def _load_one(task: Task, given: str, recall: charts.Recall | None) -> Release:
    if charts.is_chart(given):
        return charts.render(task, given, recall)
    return Release(read(task.module, [given]))

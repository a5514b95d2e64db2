# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turn the options that name sources into one release, whatever form the vendor ships it in."""

from __future__ import annotations

from typing import Any

from .._module import Task
from .._rules.errors import InputError, refuse
from .loading import load as read
from .release import Release


def source_options() -> dict[str, Any]:
    """Return the argument spec of the doc fragment `trimtab.k8s.sources`."""
    return {
        "src": {"type": "list", "elements": "path"},
    }


def load(task: Task) -> Release:
    """Return what `src` holds, then what `definition` does. All problems are reported at once."""
    release = Release()
    problems: list[str] = []
    for given in task.params["src"] or ():
        try:
            release += _load_one(task, given)
        except InputError as error:
            problems += error.problems
    try:
        release += Release(read(task.module, (), task.params.get("definition")))
    except InputError as error:
        problems += error.problems
    refuse(problems)
    return release


def _load_one(task: Task, given: str) -> Release:
    return Release(read(task.module, [given]))

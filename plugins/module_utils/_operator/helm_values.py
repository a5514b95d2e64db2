# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""`helm upgrade` with no values reuses the last ones, so people forget that they gave any."""

from __future__ import annotations

import copy

from .._apply.installation import Installation
from .._manifests.chart.rendering import Past
from .._manifests.chart.values import given_values
from .._manifests.sources import load
from .._rules.errors import InputError
from .._rules.objects import Ref, some_of
from .._task.task import Task
from .helm_release import HelmRelease


def check_values(installation: Installation, release: HelmRelease, refs: list[Ref]) -> None:
    """Warn of values that a takeover drops, and refuse to prune because none were given."""
    task = installation.task
    if not (keys := sorted(release.values.keys() - given_values(task.params).keys())):
        return
    lack = f"The Helm release {release} has values that this task lacks: {', '.join(keys)}"
    strays = [Ref.of(obj) for obj in installation.strays(refs)]
    if strays and task.params["values"] is None and not task.params["values_files"]:
        rendered = _rendered_with(task, release)
        if lost := [ref for ref in strays if (ref.group_kind, ref.name) in rendered]:
            raise InputError(
                f"{lack}. Without them {some_of(lost)} would be deleted. Give the values, as "
                "`helm get values` prints them, or set values: {} to go without"
            )
    task.warn(lack)


def _rendered_with(task: Task, release: HelmRelease) -> set[tuple[tuple[str, str], str]]:
    trial = copy.copy(task)
    trial.params = {**task.params, "values": release.values}
    try:
        manifests = load(trial, lambda _namespace: Past(is_installed=True, releases=[])).manifests
    except InputError:  # This version of the chart no longer takes them.
        return set()
    return {(manifest.ref.group_kind, manifest.ref.name) for manifest in manifests}

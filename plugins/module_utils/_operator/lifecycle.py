# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Install, upgrade and remove an operator, without losing what its users have stored."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

from .._apply.applyset import ApplySet
from .._apply.installation import Installation, run_alone
from .._manifests.chart.rendering import Past
from .._manifests.release import Release
from .._manifests.sources import load
from .._rules.errors import InputError
from .._rules.objects import Manifest, Ref
from .._task.task import Task
from . import helm_release
from .helm_release import HelmRelease
from .history import History
from .hooks import Hooks
from .install import install
from .payload import home_namespaces
from .removal import Removal


def manage(task: Task) -> dict[str, Any]:
    params, name = task.params, f"trimtab-operator-{task.params['name']}"
    pasts: list[Past] = []

    def recall(namespace: str) -> Past:
        ref = Ref("v1", "ConfigMap", name, namespace)
        apply_set = ApplySet(task.client, ref, params["field_manager"], task.client.get(ref))
        pasts.append(_past(task, History(task, apply_set)))
        return pasts[-1]

    first = load(task, recall)
    namespace = params["namespace"] or _own_namespace(first) or task.client.default_namespace

    def work(installation: Installation) -> dict[str, Any]:
        history = History(task, cast("ApplySet", installation.apply_set))
        if params["state"] == "absent":
            return _remove(installation, history, first)
        # A chart's output depends on the past, which another run may have changed meanwhile.
        is_stale = pasts and (past := _past(task, history)) != pasts[0]
        return install(installation, history, load(task, lambda _ns: past) if is_stale else first)

    return run_alone(task, namespace, name, work)


def _own_namespace(release: Release) -> str:
    if release.rendering:
        return release.rendering.namespace
    candidates = home_namespaces(release.manifests)
    if len(candidates) > 1:
        named = ", ".join(sorted(candidates))
        raise InputError(f"namespace: say which is the operator's own; the manifests name {named}")
    return next(iter(candidates), "")


def _past(task: Task, history: History) -> Past:
    state = history.state
    releases = [*filter(None, map(history.release, (state.pending, state.installed)))]
    helm = None if state.installed else helm_release.namesake(task, history.record.namespace)
    if helm and helm.deployed:
        return Past(is_installed=True, releases=[*releases, helm.deployed])
    return Past(history.is_installed, releases)


def _remove(installation: Installation, history: History, given: Release) -> dict[str, Any]:
    task, state = installation.task, history.state
    taken = helm_release.to_take_over(installation, given, (), state.helm_releases)
    removal = Removal(installation, given.manifests)
    hooks = Hooks(installation, _delete_hooks(task, history, given, taken), "delete")
    if not state.is_leaving:
        hooks.rehearse()
        hooks.run_before()
        if state.installed or state.pending:  # Run again, they would lack what goes next.
            history.update(is_leaving=True)
    removal.delete_objects()
    hooks.run_after()
    for release in taken:
        release.retire(installation)
    history.clear()
    return removal.finish() | ({"changed": True} if task.reported.get("hooks") else {})


def _delete_hooks(
    task: Task, history: History, given: Release, taken: Sequence[HelmRelease]
) -> list[Manifest]:
    """Return the hooks of the release that was last written, which need no `src`."""
    if not (revision := history.state.pending or history.state.installed):
        return [hook for each in taken if each.deployed for hook in each.deployed.hooks]
    has_begun = history.state.installed or history.state.is_leaving or history.has_members
    if not (revision.has_hooks and has_begun and task.params["run_hooks"]):
        return []
    release = history.release(revision) or given
    if not release.rendering:
        raise InputError("The chart's hooks cannot be read. Give the chart, or run_hooks: false")
    return release.hooks

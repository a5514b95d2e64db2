# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Make a release the installed one, and keep the history true at every step of the way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .._apply.applyset import set_of
from .._apply.contents import uid_of
from .._apply.installation import Installation
from .._apply.lock import OvertakenError
from .._manifests.chart.output import is_from_crds_folder
from .._manifests.release import Release
from .._rules.errors import Error, InputError
from .._task.task import Task
from . import helm_release, olm_install
from .delivery import Delivery
from .helm_release import HelmRelease
from .helm_values import check_values
from .history import History
from .olm_install import OlmInstall
from .removal import check_pruning
from .revisions import Revision
from .rollback import as_applied, is_healthy, roll_back
from .version import version_of


def install(installation: Installation, history: History, release: Release) -> dict[str, Any]:
    task = installation.task
    release = _checked(task, release)
    if history.state.helm_releases or (
        not history.state.installed and helm_release.namesake(task, installation.namespace)
    ):
        # The name says what is meant, and Helm conflicts even over values that are the same.
        installation.applier.manager.yielding.add(helm_release.FIELD_MANAGER)
    olm = OlmInstall.find(installation, release.manifests, history.state.olm_objects)
    if olm.objects or history.state.olm_objects:
        installation.applier.manager.yielding.update(olm_install.FIELD_MANAGERS)
    delivery = Delivery(installation, release)
    live = [step.change.previous for step in delivery.steps if step.change.previous]
    taken = helm_release.to_take_over(installation, release, live, history.state.helm_releases)
    for each in taken if release.rendering else ():
        check_values(installation, each, delivery.refs)
    unrecorded = _unrecorded(installation, history, taken)
    action = _action(history, release, delivery, unrecorded)
    hooks = delivery.hooks_for(action)
    staying = [*delivery.refs, *hooks.refs]
    installation.waiter.check_wait_for([*delivery.refs, *(hook.ref for hook in release.hooks)])
    check_pruning(installation, staying)
    if action or unrecorded:
        _check_storage(task, history, release)

    delivery.begin()
    history.update(helm_releases=[str(each) for each in taken], olm_objects=olm.as_recorded())
    if unrecorded:
        history.update(installed=history.add(unrecorded))
    before = history.state.installed if history.is_installed else None
    task.reported["previous_version"] = before.version if before else None
    if before and not history.state.pending and is_healthy(installation.members):
        history.update(good=before)
    revision = history.find(release) or _stored(history, release, action)
    adopted = {*history.state.adopted, *(uid_of(obj) for obj in live if not set_of(obj))}
    if action:
        history.update(pending=revision, adopted=sorted(adopted))
    else:
        history.update(installed=revision)
    try:
        if olm.controls:
            delivery.make_way(olm.retire, after=olm_install.is_a_right)
        delivery.carry_out(hooks)
    except OvertakenError:
        raise
    except Error as error:
        may_go_back = action == "upgrade" and history.state.good != revision
        outcome, rolled_back = _go_back(installation, history) if may_go_back else ("", False)
        raise Error(f"{error}{outcome}", **error.details, rolled_back=rolled_back) from None
    good = revision if task.params["wait"] else history.state.good
    history.update(installed=revision, good=good, pending=None, adopted=[], is_leaving=False)
    task.reported["version"] = release.version

    installation.delete(installation.prunable(staying))
    for each in taken:
        each.retire(installation)
    history.update(helm_releases=[], olm_objects=[])
    has_moved = before and not unrecorded and before.version != release.version
    result = installation.finish(delivery.refs)
    return result | {"changed": True} if hooks.refs or has_moved else result


def _checked(task: Task, release: Release) -> Release:
    if not release.manifests:
        raise InputError("src: no manifests were given. To remove the operator, use state: absent")
    if release.rendering and task.params["version"]:
        raise InputError("version: a chart states its own. To choose one, set chart.version")
    if release.left_out:
        task.reported["left_out"] = [
            manifest.ref.as_result() | {"file": manifest.file, "reason": reason}
            for manifest, reason in release.left_out
        ]
    version = task.params["version"] or release.version or version_of(release.manifests)
    return replace(release, version=version)


def _unrecorded(
    installation: Installation, history: History, taken: Sequence[HelmRelease]
) -> Release | None:
    """Return what is running, if the history does not tell of it."""
    if history.state.installed:
        return None
    if history.is_installed:
        manifests = as_applied(installation.members, installation.task.params["field_manager"])
        return Release(manifests, version_of(manifests))
    deployed = [each.deployed for each in taken if each.deployed]
    return sum(deployed, Release()) if deployed else None


def _action(
    history: History, release: Release, delivery: Delivery, unrecorded: Release | None
) -> str | None:
    """Say what this run is, in the words of Helm's hooks. A plain rerun is neither."""
    state = history.state
    if not unrecorded and not history.is_installed:
        return "install"
    if running := unrecorded or history.release(state.installed):
        if running.rendering and not running.rendering.files:  # Helm records nothing of `crds/`.
            templated = [m for m in release.manifests if not is_from_crds_folder(m)]
            release = replace(release, manifests=templated)
        is_same = release.version == running.version and release.has_objects_of(running)
    else:  # With nothing stored to compare with, the cluster has to tell.
        is_same = all(step.change.action == "unchanged" for step in delivery.steps)
        is_same &= bool(state.installed and state.installed.version == release.version)
    return None if is_same and not state.pending else "upgrade"


def _check_storage(task: Task, history: History, release: Release) -> None:
    if history.refusal and release.rendering:
        raise InputError(f"A chart's release is kept in a Secret, as by Helm: {history.refusal}")
    if history.refusal:
        task.warn(f"This version is not stored, so no rollback can restore it: {history.refusal}")


def _stored(history: History, release: Release, action: str | None) -> Revision:
    if not action and history.state.installed and history.refusal:
        return history.state.installed
    return history.add(release)


def _go_back(installation: Installation, history: History) -> tuple[str, bool]:
    """Roll back if asked to. Return what to add to the failure's message, and whether it worked."""
    task, good = installation.task, history.state.good
    if not task.params["rollback"] or task.check_mode:
        return "", False
    try:
        if not (release := history.release(good)):
            return "\nNothing was rolled back: no earlier version is known to be good.", False
        roll_back(installation, release, history.state.adopted)
        history.update(installed=good, pending=None)
    except Error as error:
        return f"\nRolling back failed too: {error}", False
    task.reported["version"] = release.version
    named = f"version {release.version}" if release.version else "the earlier version"
    return f"\nThe upgrade was rolled back, and {named} is ready again.", True

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Readiness of the Operator Lifecycle Manager's kinds, whose statuses follow no convention."""

from __future__ import annotations

from dataclasses import replace

from .._rules.objects import Object, Ref, dig
from .conditions import Conditions, Meaning
from .reading import UNCLEAR, read_status
from .state import FINISHED, NO_STATUS, READY, Patience, Readiness, failed, unverified, waiting

GROUP = "operators.coreos.com"

_NEEDS_APPROVAL = unverified("its InstallPlan waits for manual approval", "RequiresApproval")


def subscription(obj: Object) -> Readiness:
    conditions, state = Conditions(obj), dig(obj, "status", "state")
    for each in conditions.that_mean(Meaning.FAILURE, Meaning.TROUBLE):
        if each.is_true:
            # Resolution fails for as long as a new catalog's pod takes to start.
            may_pass = conditions["CatalogSourcesUnhealthy"].is_true or "rpc error" in each.message
            verdict = each.objection()
            return replace(verdict, patience=Patience.ENDLESS) if may_pass else verdict
    if state == "UpgradeFailed":
        return failed(f"its state is {state}", state)
    if conditions["InstallPlanPending"].reason == "RequiresApproval":
        return _NEEDS_APPROVAL
    if state == "AtLatestKnown" and installed_version(obj):
        return READY
    for type_ in ("BundleUnpacking", "InstallPlanPending", "InstallPlanMissing"):
        if conditions[type_].is_true:
            return conditions[type_].objection()
    if state in ("UpgradeAvailable", "UpgradePending"):
        return waiting(f"its state is {state}")
    return UNCLEAR if obj.get("status") else NO_STATUS


def installed_version(obj: Object) -> Ref | None:
    """Return the ClusterServiceVersion that a Subscription has installed, working or not."""
    ref, name = Ref.of(obj), dig(obj, "status", "installedCSV")
    if ref.group_kind != (GROUP, "Subscription") or not name:
        return None
    return Ref(f"{GROUP}/v1alpha1", "ClusterServiceVersion", name, ref.namespace)


def cluster_service_version(obj: Object) -> Readiness:
    return READY if dig(obj, "status", "phase") == "Succeeded" else _short_of_the_end(obj)


def install_plan(obj: Object) -> Readiness:
    phase, installed = dig(obj, "status", "phase"), Conditions(obj)["Installed"]
    if phase == "Failed" and installed.message:
        return failed(str(installed), installed.reason, Patience.NONE)
    if phase == "RequiresApproval" and not dig(obj, "spec", "approved"):
        return replace(_NEEDS_APPROVAL, message="it waits for manual approval")
    return FINISHED if phase == "Complete" else _short_of_the_end(obj)


def catalog_source(obj: Object) -> Readiness:
    state = dig(obj, "status", "connectionState", "lastObservedState")
    if state == "READY":
        return READY
    if reason := dig(obj, "status", "reason"):
        return failed(dig(obj, "status", "message", default=reason), reason)
    # TRANSIENT_FAILURE is also the state while the catalog's pod starts.
    return waiting(f"the connection to its catalog is {state}") if state else NO_STATUS


def operator_group(obj: Object) -> Readiness:
    if (rival := Conditions(obj)["MultipleOperatorGroup"]).is_true:
        return failed(str(rival), rival.reason)
    verdict = read_status(obj)
    return READY if verdict.unverified and dig(obj, "status", "namespaces") else verdict


def _short_of_the_end(obj: Object) -> Readiness:
    phase, detail = dig(obj, "status", "phase"), dig(obj, "status", "message")
    if not phase:
        return NO_STATUS
    message = f"its phase is {phase}" + (f": {detail}" if detail else "")
    reason = dig(obj, "status", "reason", default=phase)
    return failed(message, reason) if phase == "Failed" else waiting(message, reason)

"""Decides what becomes of a pod: what its annotation orders, or else what its spec suggests."""

import math
import re
from enum import StrEnum

from trimtab.model.objects import Object, annotations

ANNOTATION = "trimtab/simulate"

_TRIAL_ROUTER = "trimtab/trial-of"  # a label; its Job only bounds its life
_JOB_SECONDS = 2
_BARE_POD_SECONDS = 15  # a role that polls every 5 s sees it running
_IDLES = re.compile(
    r"\bsleep\s+inf|\btail\s+(-\S+\s+)*-[fF]\b|\bwhile\s+(true\b|:|sleep\b|\[ (1|true) \])"
)
_SLEEP = re.compile(r"\bsleep\s+(\d+)([smhd]?)")
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


class Fate(StrEnum):
    PENDING = "Pending"
    NOT_READY = "NotReady"
    READY = "Ready"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"


def ordered_fate(pod: Object, namespace: Object) -> Fate | None:
    """Return what the pod's annotation orders, or else its namespace's."""
    order = annotations(pod).get(ANNOTATION) or annotations(namespace).get(ANNOTATION)
    if not order:
        return None
    try:
        return Fate(order)
    except ValueError:
        raise ValueError(f"{ANNOTATION} is {order!r}, not one of {', '.join(Fate)}") from None


def natural_lifetime(pod: Object) -> float:
    """Return for how many seconds a pod runs before it succeeds."""
    spec = pod["spec"]
    if spec["restartPolicy"] == "Always" or _TRIAL_ROUTER in pod["metadata"].get("labels", ()):
        return math.inf
    if any(owner["kind"] == "Job" for owner in pod["metadata"].get("ownerReferences", ())):
        return _JOB_SECONDS
    return max(map(_bare_lifetime, spec["containers"]))


def _bare_lifetime(container: Object) -> float:
    # A helper pod is kept idle, so that a role can run commands in it.
    command = " ".join([*container.get("command", ()), *container.get("args", ())])
    if container.get("stdin") or _IDLES.search(command):
        return math.inf
    asleep = sum(int(count) * _UNITS[unit] for count, unit in _SLEEP.findall(command))
    return max(asleep, _BARE_POD_SECONDS)

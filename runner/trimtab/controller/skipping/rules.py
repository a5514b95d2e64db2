"""Which runs can stand for later ones, and what counts of a resource and its surroundings. Pure."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from ansible_collections.trimtab.k8s.plugins.module_utils._rules import conditions
from trimtab.config.settings import Settings
from trimtab.config.watch import Watch
from trimtab.model import objects, steering
from trimtab.model.answers import digest
from trimtab.model.cause import Cause, Reason
from trimtab.model.footprint import UNANSWERED, Footprint, Read
from trimtab.model.objects import Key, Object
from trimtab.model.reach.lookups import NEW_IN_EACH_RUN
from trimtab.run.messages import Report

_ROUTINE = (Reason.START_UP, Reason.CATCH_UP, Reason.PERIOD)
_IDENTITY = re.compile(r"HOSTNAME|(\w+_)?(POD_(NAME|UID|IPS?)|NODE_(NAME|IP)|HOST_IPS?)")


def is_routine(causes: Iterable[Cause]) -> bool:
    """A catch-up rests on the status, which a kind may lack. A receipt knows better."""
    return all(cause.reason in _ROUTINE for cause in causes)


def hindrance(report: Report) -> str:
    """Say why a run cannot stand for the next, as far as its report tells."""
    footprint, recap = report.footprint, report.verdict.recap
    for task, means in footprint.outside.items():
        return f'the task "{task}" reached outside the Kubernetes API ({means})'
    if not report.verdict.succeeded:
        return "the last run failed"
    if footprint.doubt and not footprint.writes:  # a write brings doubts of its own
        return _doubt(footprint)
    if report.requeue_after is not None:
        return "the role asked to be run again"
    if footprint.writes or not recap or recap.changed:
        return "the last run changed something"
    if not footprint.complete:
        return "not all that the last run did could be noted"
    for read, answer in footprint.reads.items():
        if answer == UNANSWERED:
            return f"the last run got no answer that can be compared for {describe(read)}"
    return ""


def _doubt(footprint: Footprint) -> str:
    assert footprint.doubt
    what, right, task = footprint.doubt
    task = task or next(iter(footprint.rights.get(right, ()) if right else ()), "")
    return f'the task "{task}" {what}' if task else f"the last run {what}"


def describe(read: Read) -> str:
    if read.name:
        return str(Key(*read[:3]))
    return f"the list of {read.gvk.kind}" + (f" in {read.namespace}" if read.namespace else "")


def is_of_itself(read: Read, key: Key) -> bool:
    """The resource is compared by content, since each verdict moves its resourceVersion."""
    is_same_kind = read.gvk.group_kind == key.gvk.group_kind
    return is_same_kind and not read.is_list and read[1:3] == key[1:]


def of_resource(obj: Object) -> str:
    """Digest all that a role can see of it, but for what the runner writes anew after each run."""
    seen = steering.unsteered(obj)
    seen["metadata"] = _without(seen["metadata"], "resourceVersion", "managedFields")
    seen["status"] = status = _without(objects.status(obj), "trimtab", "conditions")
    if listed := conditions.listed(objects.status(obj)):
        status["conditions"] = [
            _without(each, "ansibleResult") if isinstance(each, dict) else each for each in listed
        ]
    return digest(seen)


def of_configuration(watch: Watch, settings: Settings) -> str:
    # The order of a set differs from process to process.
    entry = replace(watch, blacklist=frozenset(), workers=None), sorted(watch.blacklist)
    return digest(repr((entry, settings.ansible_args, settings.inject_owner_ref, settings.engine)))


def identity_in(environment: Mapping[str, str], hostname: str) -> set[str]:
    """Name the variables in which the replicas of one Deployment differ."""
    return {
        name
        for name, value in environment.items()
        if _IDENTITY.fullmatch(name) or value == hostname
    }


def of_environment(environment: Mapping[str, str], identity: Collection[str]) -> str:
    return digest(_without(environment, *identity, *NEW_IN_EACH_RUN))


def _without(mapping: Mapping[str, object], *keys: str) -> Object:
    return {key: value for key, value in mapping.items() if key not in keys}

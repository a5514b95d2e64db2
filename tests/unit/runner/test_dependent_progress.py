import pytest

from trimtab.controller.trigger import rules
from trimtab.controller.trigger.cause_filter import CauseFilter
from trimtab.controller.trigger.change import Change
from trimtab.model.cause import Cause, Reason, Version
from trimtab.model.footprint import Footprint
from trimtab.model.objects import GVK, Key
from trimtab.model.snapshot import Snapshot

KINDS = {
    "Job": "batch/v1",
    "Deployment": "apps/v1",
    "Ingress": "networking.k8s.io/v1",
    "Lease": "coordination.k8s.io/v1",
    "Custom": "example.com/v1",
}
NOON, LATER = "2026-01-01T12:00:00Z", "2026-01-01T12:00:01.5+00:00"


def changes(kind, *versions):
    gvk, before = GVK.parse(KINDS.get(kind, "v1"), kind), None
    for version in versions:
        obj = version | {"metadata": {"name": "a", "uid": "u", **version.get("metadata", {})}}
        after = Snapshot.of(gvk, obj, before)
        if before:
            yield Change(Key(gvk, "ns", "a"), before, after, obj)
        before = after


def said(at=NOON, **conditions):
    listed = [{"type": k, "status": str(v), "lastProbeTime": at} for k, v in conditions.items()]
    return {"conditions": listed}


def balancer(*ips):
    return {"loadBalancer": {"ingress": [{"ip": ip} for ip in ips]}}


@pytest.mark.parametrize(
    ("kind", "before", "after", "progress"),
    [
        ("Job", {"active": 1}, said(Complete=True), "finished"),
        ("Job", {"active": 1}, said(Failed=True), "failed"),
        ("Job", {}, {"active": 1, "startTime": NOON, "failed": 1}, ""),
        ("Pod", {"phase": "Pending"}, {"phase": "Running", "podIP": "10.0.0.1"}, ""),
        ("Pod", {"phase": "Running"}, {"phase": "Running"} | said(Ready=True), "ready"),
        ("Pod", said(Ready=True), said(Ready=False), "not ready"),
        ("Pod", said(Ready=True), said(LATER, Ready=True), ""),
        ("Pod", said(Ready=True), {"phase": "Succeeded"} | said(Ready=False), "finished"),
        ("Pod", {"phase": "Pending"}, {"phase": "Failed"}, "failed"),
        ("PersistentVolumeClaim", {"phase": "Pending"}, {"phase": "Bound"}, "ready"),
        ("Ingress", {}, balancer("10.0.0.1"), "new address"),
        ("Ingress", balancer("10.0.0.1"), balancer("10.0.0.2"), "new address"),
        ("Ingress", balancer("10.0.0.1", "10.0.0.2"), balancer("10.0.0.2"), ""),
        ("Custom", None, said(Ready=True), "ready"),
        ("Custom", None, said(Ready=False), ""),
        ("Custom", None, said(Running=True), ""),
        ("Custom", said(Ready=True), said(Ready=True, Progressing=True), ""),
        ("Custom", said(Successful=True), said(Successful=False, Failure=True), "failed"),
        ("Custom", said(Healthy=True), said(Healthy=False), "not ready"),
        ("Custom", said(Succeeded="Unknown"), said(Succeeded=False), "failed"),
        ("Custom", said(Complete=True, Ready=False), said(Complete=True, Ready=True), "ready"),
        ("Custom", {"phase": "Running"}, {"phase": "Completed"}, "finished"),
        ("Custom", {"state": "initializing"}, {"state": "ready"}, "ready"),
        ("Custom", {"readyToUse": False}, {"readyToUse": True}, "ready"),
        ("Custom", None, said(PodsReady=False, ClusterAvailable=True, Unavailable=True), ""),
        ("Custom", None, said(PodsReady=True, ClusterAvailable=True, NotReady=False), "ready"),
        ("Custom", {}, {"health": {"status": "Healthy"}}, "ready"),
        ("Custom", {"phase": "InProgress"}, {"phase": "PartiallyFailed"}, "failed"),
        ("Custom", said(Initialized=True), said(Initialized=True, Deployed=True), "ready"),
        ("Deployment", {}, said(ReplicaFailure=True), ""),
        ("Custom", {}, {"isFinished": True}, "finished"),
        ("Custom", {"lastSync": NOON, "count": 1}, {"lastSync": LATER, "count": 2}, ""),
        ("Custom", {}, {"addresses": [{"type": "IPAddress", "value": "10.0.0.1"}]}, "new address"),
        ("Custom", "text", {"conditions": [1, None], "phase": [], "ingress": 5, "url": {}}, ""),
    ],
)
def test_what_in_a_status_is_progress(kind, before, after, progress):
    [change] = changes(kind, {"status": before}, {"status": after})
    assert change.progress == progress
    assert rules.dependent_reason(change) == (Reason.DEPENDENT_PROGRESSED if progress else None)


def rollout(generation, observed, image, updated=1):
    status = {"observedGeneration": observed, "updatedReplicas": updated, "availableReplicas": 1}
    return {"metadata": {"generation": generation}, "spec": {"image": image}, "status": status}


def test_a_rollout_is_progress_and_a_new_annotation_is_not():
    rolled = [rollout(2, 1, "new"), rollout(2, 2, "new", updated=0), rollout(2, 2, "new")]
    annotated = [rollout(3, 2, "new"), rollout(3, 3, "new")]
    found = changes("Deployment", rollout(1, 1, "old"), *rolled, *annotated)
    assert [change.progress for change in found] == ["not ready", "", "ready", "", ""]


def meta(**metadata):
    return {"metadata": metadata}


OWNER = {"apiVersion": "example.com/v1", "kind": "Site", "name": "other", "uid": "o"}


@pytest.mark.parametrize(
    ("kind", "before", "after", "drift"),
    [
        ("Pod", {"spec": {}}, {"spec": {"nodeName": "a"}}, False),
        ("Custom", {"spec": {}}, {"spec": {"nodeName": "a"}}, True),
        (
            "PersistentVolumeClaim",
            {"spec": {}},
            {"spec": {"volumeName": "a"}} | meta(annotations={"pv.kubernetes.io/bound": "yes"}),
            False,
        ),
        ("Lease", {"spec": {"renewTime": NOON}}, {"spec": {"renewTime": LATER}}, False),
        ("ConfigMap", meta(annotations={"seen": NOON}), meta(annotations={"seen": LATER}), False),
        ("ConfigMap", {"data": {"expires": NOON}}, {"data": {"expires": LATER}}, True),
        ("ConfigMap", {}, meta(annotations={"a": "b"}), True),
        ("ConfigMap", {}, meta(labels={"a": "b"}), True),
        ("ConfigMap", {}, meta(ownerReferences=[OWNER]), False),
        ("ConfigMap", {}, meta(finalizers=["a/b"]), False),
        ("ConfigMap", meta(finalizers=["a/b"]), {}, True),
        ("ConfigMap", {}, meta(deletionTimestamp=NOON), True),
    ],
)
def test_the_clusters_upkeep_is_no_drift(kind, before, after, drift):
    [change] = changes(kind, before, after)
    assert rules.dependent_reason(change) == (Reason.DEPENDENT_CHANGED if drift else None)


SITE, POD = Key(GVK("example.com", "v1", "Site"), "ns", "a"), Key(GVK("", "v1", "Pod"), "ns", "a")


def news(version, reason=Reason.DEPENDENT_PROGRESSED):
    return Cause(reason, POD, version=Version("u", version))


@pytest.mark.parametrize("late", [False, True], ids=["during the run", "after it"])
@pytest.mark.parametrize(
    ("cause", "due"),
    [
        (news("9"), False),
        (news("10"), False),
        (news("11"), True),
        (news("opaque"), True),
        (news("9", Reason.DEPENDENT_CHANGED), True),
    ],
)
def test_only_progress_up_to_what_the_run_saw_is_dropped(cause, due, late):
    cause_filter = CauseFilter()
    cause_filter.run_started(SITE)
    assert late or not cause_filter.passes(SITE, cause, 0)
    (footprint := Footprint()).note_seen(Version("u", "10"))
    cause_filter.take_in(SITE, footprint, 0)
    released = cause_filter.run_ended(SITE, 1000)
    assert (cause_filter.passes(SITE, cause, 1001) if late else released == [cause]) == due


def test_an_object_that_a_run_deleted_starts_nothing_unless_it_is_wanted_back():
    cause_filter, gone = CauseFilter(), news(None, Reason.DEPENDENT_DELETED)
    cause_filter.run_started(SITE)
    cause_filter.passes(SITE, news("2"), 0)
    cause_filter.take_in(SITE, Footprint(wanted={"u": False}), 0)
    assert cause_filter.run_ended(SITE, 0) == []
    assert not cause_filter.passes(SITE, gone, 600)
    assert cause_filter.passes(SITE._replace(name="co-owner"), gone, 600)
    cause_filter.run_started(SITE)
    cause_filter.take_in(SITE, Footprint(wanted={"u": True}), 600)
    cause_filter.run_ended(SITE, 600)
    assert cause_filter.passes(SITE, gone, 600)

"""Small pure decisions: set ids, stages, schemas, conditions and delays."""

import pytest

from ansible_collections.trimtab.k8s.plugins.module_utils._apply.applyset import set_id
from ansible_collections.trimtab.k8s.plugins.module_utils._apply.schema import schema_problems
from ansible_collections.trimtab.k8s.plugins.module_utils._operator.payload import (
    reports_versions,
    stages,
)
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.errors import InputError
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.objects import Manifest, Ref
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.status import next_status
from support.collection import fails, succeeds
from support.collection_objects import config_map, crd, manifest, widget


def test_the_set_id_follows_the_convention():
    expected = "applyset-g-9vO3Gntkd6KKnGIOcQY9dRSq6Du4sz_7-8UzQNrWQ-v1"
    assert set_id(Ref("v1", "Secret", "demo", "default")) == expected


def test_a_namespace_or_crd_comes_no_later_than_its_first_user():
    files = {
        "0000_10_a_widget.yaml": widget("g.example.com", "w", "shop"),
        "0000_30_b_crd.yaml": crd("g.example.com"),
        "0000_90_c_namespace.yaml": manifest("v1", "Namespace", "shop"),
        "unnumbered.yaml": config_map("a", "shop"),
    }
    found = stages([Manifest(content, file=name) for name, content in files.items()])
    assert [stage[0] for stage in found] == [10, 10, 10, 50]


def test_a_cluster_operator_must_report_the_expected_version():
    old, new = ({"status": {"versions": [{"name": "operator", "version": v}]}} for v in "12")
    assert not reports_versions(new, old).ready
    assert reports_versions(new, new).ready


def test_schema_problems_name_their_fields():
    port = {"type": "object", "required": ["number"], "properties": {"number": {"type": "integer"}}}
    fields = {
        "mode": {"type": "string", "enum": ["fast"]},
        "ports": {"type": "array", "items": port},
        "labels": {"type": "object", "additionalProperties": {"type": "string"}},
        "size": {"x-kubernetes-int-or-string": True},
    }
    spec = {"mode": "slow", "ports": [{}, {"number": True}], "labels": {"a": "b"}, "size": "1%"}
    assert list(schema_problems(widget("g", "w", spec=spec), crd("g", spec=fields))) == [
        "spec.mode: must be one of fast",
        "spec.ports[0].number: missing",
        "spec.ports[1].number: must be of type integer",
    ]


def test_the_transition_time_moves_only_with_the_status():
    status = {}
    for now, value, since in (("t1", False, "t1"), ("t2", "False", "t1"), ("t3", "true", "t3")):
        wanted = [{"type": "Ready", "status": value, "message": now}]
        status = next_status(status, {}, wanted, generation=1, now=now)
        assert [c["lastTransitionTime"] for c in status["conditions"]] == [since]
    with pytest.raises(InputError, match="True, False or Unknown"):
        next_status({}, {}, [{"type": "Ready", "status": "maybe"}], generation=1, now="")


@pytest.mark.parametrize("time", ["30s", "0s", "0", "1.5h", "1h2m3s", "250ms"])
def test_requeue_after_returns_the_period(time):
    assert succeeds("requeue_after", time=time)["period"] == time


@pytest.mark.parametrize("time", [30, "", "-5s", "1d", "5 m", "s", "9999999h"])
def test_requeue_after_refuses_what_is_no_delay(time):
    assert fails("requeue_after", time=time)["msg"].startswith(f"time: {str(time)!r} is ")

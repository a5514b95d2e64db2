"""A field that leaves a manifest leaves the object, even where the server would bring it back."""

import json

import pytest

from support.collection import succeeds
from support.collection_objects import manifest, workload

TARGET = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}


@pytest.fixture(params=["kubectl", "trimtab"])
def change(request, cluster, namespace):
    """Install one manifest with either tool, apply others, and return the first as it then is."""

    def change(before, *after):
        options = {"namespace": namespace, "apply_set": "shop", "force_conflicts": True}
        if request.param == "kubectl":
            cluster.kubectl("apply", "-n", namespace, "-f", "-", input=json.dumps(before))
        else:
            succeeds("resources", cluster, definition=before, **options)
        assert succeeds("resources", cluster, definition=after, **options)["changed"]
        assert not succeeds("resources", cluster, definition=after, **options)["changed"]
        return cluster.request("GET", cluster.path_of(after[0], namespace))

    return change


@pytest.mark.parametrize("field", ["serviceAccountName", "serviceAccount"])
def test_a_pod_loses_its_account(change, field):
    live = change(workload("web", pod={field: "admin"}), workload("web"))
    assert "admin" not in str(live["spec"])


def test_an_account_loses_its_last_field(change):
    bare = manifest("v1", "ServiceAccount", "web")
    assert "imagePullSecrets" not in change(bare | {"imagePullSecrets": [{"name": "old"}]}, bare)


def test_empty_replicas_are_left_to_an_autoscaler(change):
    before, after = (workload("web", spec={"replicas": count}) for count in (3, None))
    spec = {"scaleTargetRef": TARGET, "maxReplicas": 9}
    autoscaler = manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec)
    assert change(before, after, autoscaler)["spec"]["replicas"] == 3

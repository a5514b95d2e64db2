"""The version of an operator whose source states none."""

import pytest

from ansible_collections.trimtab.k8s.plugins.module_utils._operator.version import version_of
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.objects import Manifest
from support.collection_objects import workload


@pytest.mark.parametrize(
    ("sidecar", "name", "default"),
    [
        ("logs", "manager", None),
        ("logs", "widgets", "widgets"),
        ("kube-rbac-proxy", "widgets", None),
    ],
)
def test_a_sidecars_tag_is_not_the_version(sidecar, name, default):
    containers = [
        {"name": sidecar, "image": f"localhost/{sidecar}:v0.15.0"},
        {"name": name, "image": "localhost/widgets:2.1.0"},
    ]
    deployment = workload("widgets", pod={"containers": containers})
    if default:
        notes = {"kubectl.kubernetes.io/default-container": default}
        deployment["spec"]["template"]["metadata"]["annotations"] = notes
    assert version_of([Manifest(deployment)]) == "2.1.0"

"""The info module against a real API server."""

import pytest

from support.collection import fails, succeeds
from support.collection_objects import manifest


def names(cluster, **options):
    result = succeeds("info", cluster, **options)
    assert not result["changed"]
    return sorted(obj["metadata"]["name"] for obj in result["resources"])


def labelled(name, namespace, **labels):
    return manifest("v1", "ConfigMap", name, namespace, metadata={"labels": labels})


def test_an_object_is_read_by_name_and_an_absent_one_is_an_empty_list(cluster, namespace):
    stored = cluster.apply(labelled("a", namespace, tier="web"))
    del stored["metadata"]["managedFields"]
    options = {"kind": "ConfigMap", "namespace": namespace, "check_mode": True}
    assert succeeds("info", cluster, name="a", **options)["resources"] == [stored]
    assert names(cluster, name="b", **options) == []
    assert names(cluster, name="a?watch=true", **options) == []
    assert names(cluster, kind="ConfigMap", name="a", namespace="no-such-namespace") == []
    assert names(cluster, api_version="v1", kind="Namespace", name=namespace) == [namespace]


def test_selectors_must_all_hold(cluster, namespace):
    for name, tier in (("a", "web"), ("b", "db"), ("c", "cache")):
        cluster.apply(labelled(name, namespace, tier=tier, test=namespace))
    cluster.apply(labelled("far", cluster.new_namespace(), tier="web", test=namespace))
    here = {"kind": "ConfigMap", "namespace": namespace}
    assert names(cluster, label_selectors="tier in (web, db)", **here) == ["a", "b"]
    others = {"label_selectors": ["tier"], "field_selectors": ["metadata.name!=a"]}
    assert names(cluster, **others, **here) == ["b", "c"]
    everywhere = ["tier=web", f"test={namespace}"]
    assert names(cluster, kind="ConfigMap", label_selectors=everywhere) == ["a", "far"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"name": "", "namespace": "default"}, "name: empty"),
        ({"namespace": ""}, "namespace: empty"),
        ({"label_selectors": [""]}, "label_selectors: empty"),
        ({"name": "..", "namespace": "default"}, "name: '..' is not a valid name"),
        ({"namespace": ".."}, "namespace: '..' is not a valid name"),
        ({"name": "a", "label_selectors": ["a=b"]}, "mutually exclusive"),
        ({"label_selectors": ["app: web"]}, "unable to parse requirement"),
        ({"field_selectors": ["data.a=b"]}, "data.a"),
        ({"kind": "deployments"}, "did you mean Deployment?"),
        ({"api_version": "v1", "kind": "Configmap"}, "did you mean ConfigMap?"),
    ],
)
def test_a_slip_is_refused_and_never_widens_the_search(cluster, options, words):
    assert words in fails("info", cluster, **{"kind": "ConfigMap", **options})["msg"]

"""Tasks and sets that name the same object do not undo each other."""

from support.cluster import unique
from support.collection import actions, fails, succeeds
from support.collection_objects import config_map, manifest


def test_a_part_of_a_member_does_not_replace_the_whole(cluster, namespace):
    whole, part = config_map("settings", namespace, a="1"), config_map("settings", namespace, b="2")
    succeeds("resources", cluster, definition=whole, namespace=namespace, apply_set="shop")
    assert "choose another field_manager" in fails("resources", cluster, definition=part)["msg"]
    succeeds("resources", cluster, definition=part, field_manager="tuning")
    assert cluster.refresh(whole)["data"] == {"a": "1", "b": "2"}
    succeeds("resources", cluster, definition=whole, force_conflicts=True)
    assert "labels" not in cluster.refresh(whole)["metadata"]


def test_naming_a_sets_namespace_leaves_its_labels(cluster):
    bare = manifest("v1", "Namespace", name := unique("shared"))
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    labelled = manifest("v1", "Namespace", name, metadata={"labels": labels})
    succeeds("resources", cluster, definition=labelled, namespace=name, apply_set="first")
    before = cluster.refresh(bare)
    for options in ({}, {"apply_set": "second"}):
        result = succeeds("resources", cluster, definition=bare, namespace=name, **options)
        assert actions(result)[f"Namespace/{name}"] == "unchanged"
    assert cluster.refresh(bare) == before

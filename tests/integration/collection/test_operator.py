"""The operator module: installing, upgrading and removing, against a real API server."""

import pytest

from support.cluster import unique
from support.collection import actions, fails, succeeds
from support.collection_objects import (
    config_map,
    crd,
    job,
    manifest,
    mark_pods_ready,
    meanwhile,
    widget,
    workload,
    write_files,
)

PROBE = {"tcpSocket": {"port": 80}}
HELD = {"finalizers": ["example.com/cleanup"]}


@pytest.fixture
def operator(cluster, namespace, group, tmp_path):
    """The options of an installed operator that has no pods to wait for."""
    manager = workload("manager", namespace, spec={"replicas": 0}, image="controller:latest")
    files = {"crd.yaml": [crd(group)], "manager.yaml": [manager], "old.yaml": [config_map("old")]}
    options = {"name": "widgets", "src": write_files(tmp_path / "v1", files)}
    assert succeeds("operator", cluster, **options)["changed"]
    return options


def test_an_upgrade_replaces_images_and_prunes(cluster, namespace, operator):
    assert not succeeds("operator", cluster, **operator)["changed"]
    typo = fails("operator", cluster, images={"controler": "x"}, **operator)
    assert "no container uses controler; the manifests use controller" in typo["msg"]

    (operator["src"] / "old.yaml").unlink()
    result = succeeds("operator", cluster, images={"controller": "localhost/new:2"}, **operator)
    assert actions(result)["ConfigMap/old"] == "deleted"
    manager = cluster.get("apps/v1", "Deployment", "manager", namespace)
    assert manager["spec"]["template"]["spec"]["containers"][0]["image"] == "localhost/new:2"


def test_a_stored_version_cannot_be_dropped(cluster, namespace, group, operator):
    write_files(operator["src"], {"crd.yaml": [crd(group, ["v2"])], "a.yaml": [config_map("new")]})
    result = fails("operator", cluster, **operator)
    assert "crd.yaml, document 1" in result["msg"]
    assert "spec.versions: drops v1" in result["msg"]
    assert cluster.get("v1", "ConfigMap", "new", namespace) is None

    write_files(operator["src"], {"crd.yaml": [crd(group, ["v1", "v2"])]})
    assert succeeds("operator", cluster, **operator)["changed"]


def test_users_resources_outlive_the_operator_unless_asked(cluster, namespace, group, operator):
    theirs = cluster.apply(widget(group, "theirs", cluster.new_namespace(), metadata=HELD))
    removal = {"name": "widgets", "namespace": namespace, "state": "absent"}
    everything = {"allow_deleting": ["CustomResourceDefinition"], **removal}

    refused = fails("operator", cluster, **everything)
    assert "/theirs. Set delete_custom_resources" in refused["msg"]
    assert not refused["changed"]

    result = succeeds("operator", cluster, **removal)
    assert actions(result)["Deployment/manager"] == "deleted"
    assert [obj["kind"] for obj in result["kept"]] == ["CustomResourceDefinition", "Widget"]
    assert any("finalizers" in warning for warning in result["warnings"])
    assert cluster.refresh(theirs) == theirs
    assert not succeeds("operator", cluster, **removal)["changed"]

    cluster.patch(theirs, {"metadata": {"finalizers": None}})
    succeeds("operator", cluster, delete_custom_resources=True, **everything)
    assert cluster.refresh(crd(group)) is None
    assert cluster.get("v1", "ConfigMap", "trimtab-operator-widgets", namespace) is None


def test_an_upgrade_does_not_take_users_resources_with_a_crd(cluster, namespace, group, operator):
    theirs = cluster.apply(widget(group, "theirs", namespace))
    (operator["src"] / "crd.yaml").unlink()
    result = fails("operator", cluster, allow_deleting=["CustomResourceDefinition"], **operator)
    assert "Set delete_custom_resources" in result["msg"]
    assert cluster.refresh(theirs)


def test_finalizers_clear_while_the_operator_runs(cluster, namespace, group, operator):
    theirs = cluster.apply(widget(group, "theirs", namespace, metadata=HELD))
    removal = {"state": "absent", "delete_custom_resources": True, "wait": False, **operator}
    forecast = succeeds("operator", cluster, check_mode=True, **removal)
    assert actions(forecast)["Widget/theirs"] == "deleted"
    assert cluster.refresh(theirs) == theirs

    stuck = fails("operator", cluster, timeout=1, **removal)
    assert "waits for the finalizers example.com/cleanup" in stuck["msg"]
    assert cluster.get("apps/v1", "Deployment", "manager", namespace)

    def operate():
        if cluster.get("apps/v1", "Deployment", "manager", namespace):
            cluster.patch(theirs, {"metadata": {"finalizers": None}})

    with meanwhile(operate):
        assert actions(succeeds("operator", cluster, **removal))["Deployment/manager"] == "deleted"
    assert cluster.refresh(theirs) is None


def test_a_run_level_waits_for_the_one_before_and_a_job_holds_its_component(
    cluster, namespace, tmp_path
):
    files = {
        "0000_05_base_deployment.yaml": [workload("base", readinessProbe=PROBE)],
        "0000_20_db_1-migrate.yaml": [job("migrate")],
        "0000_20_db_2-after.yaml": [config_map("after-job")],
        "0000_20_web_config.yaml": [config_map("beside-job")],
    }
    options = {"name": "release", "src": write_files(tmp_path, files), "namespace": namespace}
    assert "Job/migrate" not in actions(fails("operator", cluster, timeout=1, **options))

    with meanwhile(lambda: mark_pods_ready(cluster, namespace)):
        succeeds("rollout", cluster, name="base", namespace=namespace)
    second = actions(fails("operator", cluster, timeout=1, **options))
    assert (second["Job/migrate"], second["ConfigMap/beside-job"]) == ("created", "created")
    assert "ConfigMap/after-job" not in second

    def finish_job():
        for pod in cluster.list("v1", "Pod", namespace):
            if pod["metadata"]["labels"]["app"] == "migrate":
                cluster.patch(pod, {"status": {"phase": "Succeeded"}}, subresource="status")

    with meanwhile(finish_job):
        assert actions(succeeds("operator", cluster, **options))["ConfigMap/after-job"] == "created"


def test_release_annotations(cluster, namespace, tmp_path):
    def marked(name, mark):
        annotations = {f"release.openshift.io/{mark}": "true"}
        return manifest(
            "v1", "ConfigMap", name, metadata={"annotations": annotations}, data={"a": "1"}
        )

    cluster.apply(config_map("retired", namespace))
    files = {"0000_10_a_b.yaml": [marked("seed", "create-only"), marked("retired", "delete")]}
    options = {"name": "release", "src": write_files(tmp_path, files), "namespace": namespace}
    first = actions(succeeds("operator", cluster, **options))
    assert (first["ConfigMap/seed"], first["ConfigMap/retired"]) == ("created", "deleted")
    edited = cluster.patch(config_map("seed", namespace), {"data": {"a": "2"}})
    assert not succeeds("operator", cluster, **options)["changed"]
    assert cluster.refresh(edited) == edited


def test_an_upgrade_does_not_take_users_resources_with_a_namespace(cluster, group, operator):
    spare = manifest("v1", "Namespace", unique("spare"))
    write_files(operator["src"], {"spare.yaml": [spare]})
    succeeds("operator", cluster, **operator)
    theirs = cluster.apply(widget(group, "theirs", spare["metadata"]["name"]))
    (operator["src"] / "spare.yaml").unlink()
    result = fails("operator", cluster, allow_deleting=["Namespace"], **operator)
    assert "/theirs. Set delete_custom_resources" in result["msg"]
    assert cluster.refresh(theirs) == theirs


def test_removal_leaves_a_namespace_in_which_another_operator_lives(cluster, tmp_path):
    shared = manifest("v1", "Namespace", namespace := unique("shared"))
    for name in ("first", "second"):
        src = write_files(tmp_path / name, {"all.yaml": [shared, config_map(name, namespace)]})
        succeeds("operator", cluster, name=name, src=src)
    removal = {"namespace": namespace, "state": "absent", "wait": False}
    removal |= {"allow_deleting": ["Namespace"]}

    result = succeeds("operator", cluster, name="first", **removal)
    assert actions(result)["ConfigMap/first"] == "deleted"
    assert [obj["name"] for obj in result["kept"]] == [namespace]
    assert "trimtab-operator-second" in result["warnings"][0]

    succeeds("operator", cluster, name="second", **removal)
    result = succeeds("operator", cluster, name="first", **removal)
    assert actions(result)[f"Namespace/{namespace}"] == "deleted"


def test_a_renamed_operator_is_told_its_earlier_name(cluster, namespace, operator):
    result = fails("operator", cluster, **operator | {"name": "gadgets"})
    assert f"ConfigMap {namespace}/trimtab-operator-widgets" in result["msg"]

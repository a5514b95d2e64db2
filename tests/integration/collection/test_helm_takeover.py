"""Taking over what the real helm installed."""

import json

import pytest

from support.charts import hook, killed_before, write_chart
from support.collection import actions, fails, succeeds
from support.collection_objects import config_map, manifest, workload, write_files

# The server fills in this reference's apiVersion, so Helm's field differs from the same manifest.
POD_NAME = {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
MANAGER = workload("manager", spec={"replicas": 0}, env=[POD_NAME])


@pytest.fixture
def chart(helm, namespace, tmp_path):
    """A chart that helm has installed as the release `shop`, and upgraded once."""
    folder = write_chart(
        tmp_path / "demo",
        MANAGER,
        config_map("extra"),
        manifest("v1", "Secret", "login", stringData={"password": "{{ randAlphaNum 20 }}"}),
        hook(config_map("install"), "pre-install"),
        hook(config_map("upgrade"), "pre-upgrade"),
    )
    for verb in ("install", "upgrade"):
        helm(verb, "shop", folder, "--namespace", namespace, "--set", "size=big")
    return folder


@pytest.fixture
def options(helm, namespace):
    return {"env": helm.env, "name": "shop", "namespace": namespace}


def is_helms(helm, namespace):
    return not helm("uninstall", "shop", "--namespace", namespace, check=False).returncode


@pytest.mark.parametrize("helm", [3, 4], indirect=True)
def test_the_same_chart_is_taken_over_as_it_stands(cluster, namespace, helm, chart, options):
    login = cluster.get("v1", "Secret", "login", namespace)
    options |= {"src": chart, "values": {"size": "big"}}
    forecast = succeeds("operator", cluster, check_mode=True, **options)
    result = succeeds("operator", cluster, **options)
    assert actions(forecast) == actions(result)
    assert actions(result)["Secret/sh.helm.release.v1.shop.v2"] == "deleted"
    assert "hooks" not in result
    assert not is_helms(helm, namespace)
    assert cluster.refresh(login)["data"] == login["data"]
    assert not succeeds("operator", cluster, **options)["changed"]


def test_a_newer_chart_is_an_upgrade_and_prunes(cluster, namespace, options, chart, tmp_path):
    hooks = [hook(config_map(name), f"pre-{name}") for name in ("install", "upgrade")]
    newer = write_chart(tmp_path / "newer", MANAGER, *hooks, version="2.0.0")
    with killed_before("POST", "/secrets", skipping=1):
        succeeds("operator", cluster, src=newer, **options)
    result = succeeds("operator", cluster, src=newer, **options)
    assert [each["name"] for each in result["hooks"]] == ["upgrade"]
    assert "has values that this task lacks: size" in result["warnings"][0]
    assert (result["previous_version"], result["version"]) == ("1.0.0", "2.0.0")
    assert actions(result)["ConfigMap/extra"] == "deleted"


@pytest.mark.parametrize("moment", ["/configmaps/extra", "/sh.helm.release.v1.shop.v2"])
def test_a_killed_takeover_by_plain_manifests_finishes(
    cluster, namespace, helm, chart, options, tmp_path, moment
):
    options |= {"name": "other", "src": write_files(tmp_path / "plain", {"a.yaml": [MANAGER]})}
    options["force_conflicts"] = True
    with killed_before("DELETE", moment):
        succeeds("operator", cluster, **options)
    succeeds("operator", cluster, **options)
    assert not is_helms(helm, namespace)
    assert cluster.get("v1", "ConfigMap", "extra", namespace) is None
    assert cluster.get("apps/v1", "Deployment", "manager", namespace)


def test_one_shared_object_does_not_take_the_whole_release(
    cluster, namespace, helm, chart, options, tmp_path
):
    src = write_files(tmp_path / "plain", {"a.yaml": [config_map("extra")]})
    result = fails("operator", cluster, **options | {"name": "other", "src": src})
    assert f"is one part of the Helm release {namespace}/shop" in result["msg"]
    assert not result["changed"]
    assert is_helms(helm, namespace)


def test_a_failed_takeover_goes_back_to_what_helm_had(cluster, namespace, options, chart, tmp_path):
    broken = workload("manager", spec={"replicas": 1, "progressDeadlineSeconds": 1})
    newer = write_chart(tmp_path / "newer", broken, config_map("new"), version="2.0.0")
    result = fails("operator", cluster, src=newer, **options)
    assert result["rolled_back"], result["msg"]
    assert cluster.get("apps/v1", "Deployment", "manager", namespace)["spec"]["replicas"] == 0
    assert cluster.get("v1", "ConfigMap", "new", namespace) is None
    assert cluster.get("v1", "ConfigMap", "extra", namespace)


def test_forgotten_values_prune_nothing(cluster, namespace, helm, options, tmp_path):
    guard = "{{ if .Values.guard }}\n" + json.dumps(config_map("guard")) + "\n{{ end }}"
    options |= {"src": write_chart(tmp_path / "guarded", MANAGER, guard)}
    helm("install", "shop", options["src"], "--namespace", namespace, "--set", "guard=true")
    result = fails("operator", cluster, **options)
    assert f"Without them ConfigMap {namespace}/guard would be deleted" in result["msg"]
    assert not result["changed"]
    assert (
        actions(succeeds("operator", cluster, values={}, **options))["ConfigMap/guard"] == "deleted"
    )

"""A whole manifest takes an object from the tool that installed it. A part takes nothing."""

import json

import pytest

from support.charts import write_chart
from support.collection import actions, fails, run_playbook, succeeds
from support.collection_objects import config_map, manifest, secret, with_metadata, workload

SIDECAR = {"name": "proxy", "image": "localhost/proxy:1"}


def web(namespace, *variables, sidecar=False, image="localhost/app:1", **spec):
    env = [{"name": name, "value": "1"} for name in variables]
    made = workload(
        "web", namespace, spec=spec, env=env, image=image, ports=[{"containerPort": 80}]
    )
    made["spec"]["template"]["spec"]["containers"] += [SIDECAR] if sidecar else []
    return made


def containers(obj):
    return obj["spec"]["template"]["spec"]["containers"]


def variables(obj):
    return [each["name"] for each in containers(obj)[0]["env"]]


def kubectl(cluster, *arguments):
    return lambda obj: cluster.kubectl(*arguments, "-f-", input=json.dumps(obj))


def assert_taken_over(cluster, namespace, **options):
    cluster.patch(web(namespace), {"metadata": {"annotations": {"by-hand": "yes"}}})
    wanted = web(namespace, "MODE", strategy={"type": "Recreate"})
    options |= {"definition": wanted, "diff": True}
    before = cluster.refresh(wanted)
    forecast = succeeds("resources", cluster, check_mode=True, **options)
    assert cluster.refresh(wanted)["spec"] == before["spec"]
    assert succeeds("resources", cluster, **options)["diff"] == forecast["diff"]

    live, fresh = cluster.refresh(wanted), cluster.apply(with_metadata(wanted, name="fresh"))
    assert live["spec"] == fresh["spec"]
    assert live["metadata"]["uid"] == before["metadata"]["uid"]
    assert live["metadata"]["annotations"].keys() - {"deployment.kubernetes.io/revision"} == {
        "by-hand"
    }
    assert not succeeds("resources", cluster, **options)["changed"]
    succeeds("resources", cluster, definition=web(namespace, "NEXT", image="localhost/app:2"))
    assert variables(cluster.refresh(wanted)) == ["NEXT"]


@pytest.mark.parametrize(
    "command",
    ["apply", "apply --server-side", "apply --server-side --field-manager=theirs", "create"],
)
def test_from_kubectl(cluster, namespace, command):
    kubectl(cluster, *command.split())(web(namespace, "MODE", "DEBUG", sidecar=True))
    assert_taken_over(cluster, namespace, force_conflicts=True)


@pytest.mark.parametrize("helm", [3, 4], indirect=True)
def test_from_helm(cluster, namespace, helm, tmp_path):
    chart = write_chart(tmp_path / "chart", web(namespace, "MODE", "DEBUG", sidecar=True))
    helm("install", "web", chart, "-n", namespace)
    assert_taken_over(cluster, namespace, force_conflicts=True)


def test_from_kubernetes_core(cluster, namespace, tmp_path):
    task = {"definition": web(namespace, "MODE", "DEBUG", sidecar=True), "apply": True}
    run_playbook([{"kubernetes.core.k8s": task}], directory=tmp_path, cluster=cluster)
    assert_taken_over(cluster, namespace, force_conflicts=True)


def test_only_another_value_needs_force(cluster, namespace):
    kubectl(cluster, "apply")(web(namespace, "MODE", "DEBUG"))
    result = fails("resources", cluster, definition=web(namespace, "MODE", image="localhost/b:2"))
    assert 'is managed by "kubectl-client-side-apply"' in result["msg"]
    succeeds("resources", cluster, definition=web(namespace, "MODE", sidecar=True))
    assert variables(cluster.refresh(web(namespace))) == ["MODE"]


def test_the_same_manifest_is_taken_over_by_force_alone(cluster, namespace):
    kubectl(cluster, "apply")(same := web(namespace, "MODE"))
    assert not succeeds("resources", cluster, definition=same)["changed"]
    assert succeeds("resources", cluster, definition=same, force_conflicts=True)["changed"]
    succeeds("resources", cluster, definition=web(namespace, "MODE", image="localhost/app:2"))


def test_a_takeover_that_left_fields_behind_is_finished(cluster, namespace):
    kubectl(cluster, "apply")(web(namespace, "MODE", "DEBUG"))
    cluster.apply(web(namespace, "MODE"), manager="trimtab")
    succeeds("resources", cluster, definition=web(namespace, "MODE"))
    assert variables(cluster.refresh(web(namespace))) == ["MODE"]


@pytest.mark.parametrize("manager", ["injector", "OpenAPI-Generator"])
def test_what_a_controller_added_stays(cluster, namespace, manager):
    kubectl(cluster, "apply")(web(namespace, "MODE", "DEBUG"))
    added = [{"name": "main", "env": [{"name": "TRACE", "value": "1"}]}, SIDECAR]
    patch = json.dumps({"spec": {"template": {"spec": {"containers": added}}}})
    cluster.kubectl("patch", "deploy/web", "-n", namespace, "--field-manager", manager, "-p", patch)
    succeeds("resources", cluster, definition=web(namespace, "MODE"), force_conflicts=True)
    live = cluster.refresh(web(namespace))
    assert (sorted(variables(live)), len(containers(live))) == (["MODE", "TRACE"], 2)


def test_a_part_removes_nothing_of_another_tools(cluster, namespace):
    installed = web(namespace, "MODE", "DEBUG")
    installed["spec"]["template"]["spec"]["volumes"] = [{"name": "v", "emptyDir": {}}]
    for each in (installed, settings := config_map("settings", namespace, a="1")):
        kubectl(cluster, "apply")(each)
    image = {"containers": [{"name": "main", "image": "localhost/app:2"}]}
    mounts = [{"name": "v", "mountPath": "/v"}]
    for part in (
        manifest("apps/v1", "Deployment", "web", namespace, spec={"template": {"spec": image}}),
        workload("web", namespace, volumeMounts=mounts),  # Alone, it would lack the volume.
        config_map("settings", namespace, b="2"),
    ):
        succeeds("resources", cluster, definition=part, force_conflicts=True)
        assert variables(cluster.refresh(installed)) == ["MODE", "DEBUG"]
    assert cluster.refresh(settings)["data"] == {"a": "1", "b": "2"}


def test_in_a_set_any_kind_is_whole_but_bare_metadata_removes_no_content(cluster, namespace):
    home = manifest("v1", "Namespace", namespace)
    settings, login = config_map("settings", namespace, a="1"), secret("login", namespace, k="v")
    for each in (with_metadata(home, labels={"guard": "on"}), settings, login):
        kubectl(cluster, "apply")(each)
    definition = [home, config_map("settings", b="2"), manifest("v1", "Secret", "login")]
    succeeds("resources", cluster, definition=definition, namespace=namespace, apply_set="shop")
    assert cluster.refresh(settings)["data"] == {"b": "2"}
    assert cluster.refresh(login)["data"] == {"k": "dg=="}
    assert cluster.refresh(home)["metadata"]["labels"]["guard"] == "on"


def test_a_member_of_kubectls_set_is_taken_by_force_alone(cluster, namespace, monkeypatch):
    monkeypatch.setenv("KUBECTL_APPLYSET", "true")
    settings = config_map("settings", namespace)
    kubectl(cluster, "apply", "--prune", "--applyset=theirs", "-n", namespace)(settings)
    options = {"definition": settings, "namespace": namespace, "apply_set": "shop"}
    assert "part-of is managed by" in fails("resources", cluster, **options)["msg"]
    succeeds("resources", cluster, force_conflicts=True, **options)
    kubectl(cluster, "apply", "--prune", "--applyset=theirs", "-n", namespace)(config_map("new"))
    assert cluster.refresh(settings)


@pytest.mark.parametrize("in_set", [{}, {"apply_set": "shop"}])
def test_tasks_that_only_label_remove_nothing_and_settle(cluster, namespace, in_set):
    login = with_metadata(secret("login", namespace, k="v"), labels={"tier": "a"})

    def label(**labels):
        bare = manifest("v1", "Secret", "login", namespace, metadata={"labels": labels})
        return succeeds("resources", cluster, definition=bare)["changed"]

    def play():
        result = succeeds("resources", cluster, definition=login, namespace=namespace, **in_set)
        return [result["changed"], label(team="x"), label(backup="y")]

    assert (play(), play()) == ([True] * 3, [False] * 3)
    assert label(team=None, tier="b")
    live = cluster.refresh(login)
    assert live["data"] == {"k": "dg=="}
    assert {k: v for k, v in live["metadata"]["labels"].items() if "/" not in k} == {
        "backup": "y",
        "tier": "b",
    }


def test_a_member_that_shrinks_to_metadata_keeps_its_content(cluster, namespace):
    options = {"namespace": namespace, "apply_set": "shop"}
    settings = config_map("settings", namespace, a="1")
    succeeds("resources", cluster, definition=with_metadata(settings, labels={"a": "b"}), **options)
    succeeds("resources", cluster, definition=manifest("v1", "ConfigMap", "settings"), **options)
    live = cluster.refresh(settings)
    assert (live["data"], "a" in live["metadata"]["labels"]) == ({"a": "1"}, False)
    result = succeeds("resources", cluster, definition={**settings, "data": {}}, **options)
    assert actions(result) == {"ConfigMap/settings": "updated"}
    assert "data" not in cluster.refresh(settings)


@pytest.mark.parametrize("blank", [{"data": None}, {"stringData": {}}, {"type": "Opaque"}])
def test_a_blank_beside_a_label_is_no_content(cluster, namespace, blank):
    succeeds("resources", cluster, definition=(login := secret("login", namespace, k="v")))
    label = manifest("v1", "Secret", "login", namespace, metadata={"labels": {"a": "b"}}, **blank)
    succeeds("resources", cluster, definition=label)
    live = cluster.refresh(login)
    assert (live["data"], live["metadata"]["labels"]) == ({"k": "dg=="}, {"a": "b"})


def test_a_default_inside_a_field_is_no_conflict(cluster, namespace):
    def web(path, **container):
        variable = {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": path}}}
        return workload("web", namespace, env=[variable], **container)

    kubectl(cluster, "apply")(web("metadata.name"))
    assert not succeeds("resources", cluster, definition=web("metadata.name"))["changed"]
    assert fails("resources", cluster, definition=web("metadata.uid"))["conflicts"]
    assert succeeds("resources", cluster, definition=web("metadata.name", args=["-v"]))["changed"]

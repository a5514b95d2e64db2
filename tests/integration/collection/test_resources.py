"""The resources module against a real API server: applying, diffs, refusals and pruning."""

import base64
import json

import pytest
import yaml

from support.cluster import unique
from support.collection import actions, fails, succeeds
from support.collection_objects import config_map, crd, manifest, widget, workload, write_files
from support.waiting import eventually

RBAC = "rbac.authorization.k8s.io"


def secret(name, **values):
    return manifest("v1", "Secret", name, stringData=values)


def names(cluster, namespace, kind="ConfigMap"):
    found = {obj["metadata"]["name"] for obj in cluster.list("v1", kind, namespace)}
    return found - {"kube-root-ca.crt"}


def test_a_set_is_forecast_then_applied_in_phases_and_then_left_alone(cluster, group):
    namespace = unique("new")
    role = {"apiGroup": RBAC, "kind": "Role", "name": "reader"}
    definition = [
        widget(group, "first", spec={"size": 1}),
        workload("app"),
        manifest(f"{RBAC}/v1", "RoleBinding", "reader", roleRef=role),
        manifest(f"{RBAC}/v1", "Role", "reader"),
        crd(group),
        manifest("v1", "Namespace", namespace),
    ]
    options = {"definition": definition, "namespace": namespace, "diff": True}

    forecast = succeeds("resources", cluster, check_mode=True, **options)
    assert cluster.get("v1", "Namespace", namespace) is None

    made = succeeds("resources", cluster, **options)
    order = ["Namespace", "CustomResourceDefinition", "Role", "RoleBinding", "Deployment", "Widget"]
    assert [obj["kind"] for obj in made["objects"]] == order
    assert (made["objects"], made["diff"]) == (forecast["objects"], forecast["diff"])
    assert cluster.get(f"{group}/v1", "Widget", "first", namespace)["spec"] == {"size": 1}

    again = succeeds("resources", cluster, **options)
    assert not again["changed"]
    assert "diff" not in again

    gone = succeeds("resources", cluster, state="absent", **options)
    assert [obj["kind"] for obj in gone["objects"]] == order[::-1]
    assert not succeeds("resources", cluster, state="absent", **options)["changed"]


def test_an_unchanged_object_gets_no_write_even_if_another_tool_made_it(cluster, namespace):
    maps = [config_map(f"map-{n}", namespace) for n in range(12)]  # enough to be listed at once
    before = [cluster.apply(each) for each in maps]
    assert not succeeds("resources", cluster, definition=maps)["changed"]
    assert [cluster.refresh(each) for each in maps] == before


def test_diffs_hold_what_the_author_changed_and_no_defaults(cluster, namespace):
    first = workload("app", namespace, ports=[{"containerPort": 80}])
    second = workload("app", namespace, ports=[{"containerPort": 80}], image="localhost/app:2")
    sidecar = {"name": "side", "image": "localhost/side:1"}
    second["spec"]["template"]["spec"]["containers"].append(sidecar)
    created = succeeds("resources", cluster, definition=first, diff=True)
    assert created["objects"][0]["patch"] == []
    assert yaml.safe_load(created["diff"][0]["after"]) == first

    updated = succeeds("resources", cluster, definition=second, diff=True)
    containers = "/spec/template/spec/containers"
    assert updated["objects"][0]["patch"] == [
        {"op": "replace", "path": f"{containers}/0/image", "value": "localhost/app:2"},
        {"op": "add", "path": f"{containers}/1", "value": sidecar},
    ]
    reverted = succeeds("resources", cluster, definition=first, diff=True)
    assert {"op": "remove", "path": f"{containers}/1"} in reverted["objects"][0]["patch"]
    deleted = succeeds("resources", cluster, definition=first, diff=True, state="absent")
    shown = json.dumps([each["diff"] for each in (created, updated, reverted, deleted)])
    for word in ("managedFields", "terminationMessagePath", "revisionHistoryLimit", "TCP", "uid"):
        assert word not in shown


def test_the_server_decides_what_is_a_change(cluster, namespace):
    definition = workload(
        "app", namespace, resources={"requests": {"cpu": 0.5, "memory": "1024Mi"}}
    )
    succeeds("resources", cluster, definition=definition)
    assert not succeeds("resources", cluster, definition=definition)["changed"]


def test_secret_values_appear_nowhere_and_dropped_keys_go(cluster, namespace):
    options = {"namespace": namespace, "diff": True}
    results = [
        succeeds("resources", cluster, definition=secret("s", a="hunter2", b="sesame"), **options),
        succeeds("resources", cluster, definition=secret("s", a="hunter3"), **options),
        fails("resources", cluster, definition=secret("s", a=8675309), **options),
        fails("resources", cluster, definition="stringData:\n  a: hunter2: x", **options),
    ]
    assert results[1]["objects"][0]["patch"] == [
        {"op": "replace", "path": "/data/a", "value": "*** (after)"},
        {"op": "remove", "path": "/data/b"},
    ]
    assert cluster.get("v1", "Secret", "s", namespace)["data"] == {"a": "aHVudGVyMw=="}
    results.append(
        succeeds("resources", cluster, definition=secret("s"), state="absent", **options)
    )
    for value in ("hunter2", "hunter3", "sesame", "8675309"):
        assert value not in json.dumps(results)
        assert base64.b64encode(value.encode()).decode() not in json.dumps(results)


def test_any_text_arrives_as_written(cluster, namespace):
    data = {
        "a": "{{ 1 + 1 }} $HOME",
        "b": "😀 é \x7f\x85\u2028\ufeff\t\r\n\x00",
        "c": "no",
        "d": "",
    }
    succeeds("resources", cluster, definition=config_map("text", namespace, **data), diff=True)
    assert cluster.get("v1", "ConfigMap", "text", namespace)["data"] == data


def test_a_conflict_names_the_other_manager(cluster, namespace):
    cluster.apply(config_map("shared", namespace, mode="slow"), manager="helm")
    definition = [config_map("other", namespace), config_map("shared", namespace, mode="fast")]
    result = fails("resources", cluster, definition=definition)
    assert 'data.mode is managed by "helm"' in result["msg"]
    assert [(c["field"], c["manager"]) for c in result["conflicts"]] == [("data.mode", "helm")]
    assert names(cluster, namespace) == {"shared"}
    succeeds("resources", cluster, definition=definition, force_conflicts=True)
    assert cluster.refresh(definition[1])["data"] == {"mode": "fast"}


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (manifest("v1", "Configmap", "x"), "did you mean ConfigMap?"),
        (manifest("apps/v1beta1", "Deployment", "x"), "use apiVersion apps/v1"),
        (manifest("absent.example.com/v1", "Thing", "x"), "serves no kind Thing"),
        (workload("x", spec={"replica": 2}), "spec.replica"),
        (workload("x", spec={"replicas": "two"}), "spec.replicas"),
        (workload("x", ports=[{"containerPort": 70000}]), "ports[0].containerPort"),
        (workload("x", spec={"selector": {"matchLabels": {"a": "b"}}}), "metadata.labels"),
        (config_map("Upper"), "metadata.name"),
        (config_map("good", other="content"), "also defined"),
        (config_map("x", "no-such-namespace"), '"no-such-namespace" not found'),
    ],
)
@pytest.mark.parametrize("in_new_namespace", [False, True])
def test_bad_input_is_refused_before_any_write(cluster, tmp_path, bad, words, in_new_namespace):
    namespace = unique("new") if in_new_namespace else cluster.new_namespace()
    files = {"a.yml": [manifest("v1", "Namespace", namespace)], "b.yml": [config_map("good"), bad]}
    result = fails("resources", cluster, src=write_files(tmp_path, files), namespace=namespace)
    assert f"{tmp_path}/b.yml, document 2" in result["msg"]
    assert words in result["msg"]
    assert not result["changed"]
    assert names(cluster, namespace) == set()
    assert (cluster.get("v1", "Namespace", namespace) is None) == in_new_namespace


def test_a_custom_resource_is_checked_against_a_crd_of_the_same_set(cluster, namespace, group):
    old = crd(group, spec={"size": {"type": "integer"}})
    result = fails(
        "resources", cluster, definition=[old, widget(group, "w", namespace, spec={"sise": 1})]
    )
    assert "spec.sise: field not declared" in result["msg"]
    assert cluster.refresh(old) is None

    succeeds(
        "resources", cluster, definition=[old, widget(group, "w", namespace, spec={"size": 1})]
    )
    new = crd(group, spec={"size": {"type": "integer"}, "colour": {"type": "string"}})
    red = widget(group, "w", namespace, spec={"size": 1, "colour": "red"})
    assert set(actions(succeeds("resources", cluster, definition=[new, red])).values()) == {
        "updated"
    }
    assert cluster.refresh(red)["spec"]["colour"] == "red"


def test_an_object_may_need_an_earlier_one_of_the_set(cluster, namespace):
    spec = {"serviceAccountName": "own", "containers": [{"name": "a", "image": "localhost/a:1"}]}
    definition = [manifest("v1", "Pod", "pod", spec=spec), manifest("v1", "ServiceAccount", "own")]
    result = succeeds("resources", cluster, definition=definition, namespace=namespace)
    assert actions(result) == {"ServiceAccount/own": "created", "Pod/pod": "created"}


def test_a_webhook_that_never_answers_is_named_and_earlier_writes_are_reported(
    cluster, namespace, group, closed_port
):
    cluster.apply(crd(group))
    rule = {"apiGroups": [group], "apiVersions": ["*"], "resources": ["*"], "operations": ["*"]}
    hook = {
        "name": group,
        "clientConfig": {"url": f"https://127.0.0.1:{closed_port}/"},
        "rules": [rule],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    kind = "ValidatingWebhookConfiguration"
    cluster.apply(manifest("admissionregistration.k8s.io/v1", kind, group, webhooks=[hook]))
    probe = json.dumps(widget(group, "w", namespace))
    eventually(
        lambda: not cluster.kubectl("create", "--dry-run=server", "-f-", input=probe, check=False)
    )
    definition = [config_map("first"), widget(group, "w")]
    result = fails("resources", cluster, definition=definition, namespace=namespace, timeout=1)
    assert f'failed calling webhook "{group}"' in result["msg"]
    assert actions(result) == {"ConfigMap/first": "created"}


def test_what_leaves_a_set_is_pruned_and_nothing_else(cluster, namespace):
    elsewhere = cluster.new_namespace()
    options = {"namespace": namespace, "apply_set": "shop"}
    stranger = cluster.apply(config_map("stranger", namespace))
    first = [config_map("stays"), config_map("far", elsewhere), secret("old", a="b")]
    succeeds("resources", cluster, definition=first, **options)
    labels = cluster.get("v1", "ConfigMap", "stays", namespace)["metadata"]["labels"]
    cluster.patch(stranger, {"metadata": {"labels": labels}})  # as a controller copies labels

    forecast = succeeds("resources", cluster, definition=first[:1], check_mode=True, **options)
    assert names(cluster, elsewhere) == {"far"}
    result = succeeds("resources", cluster, definition=first[:1], **options)
    assert actions(forecast) == actions(result)
    assert actions(result) == {
        "ConfigMap/stays": "unchanged",
        "ConfigMap/far": "deleted",
        "Secret/old": "deleted",
        "ConfigMap/shop": "updated",
    }
    record = cluster.get("v1", "ConfigMap", "shop", namespace)["metadata"]
    assert record["annotations"]["applyset.kubernetes.io/contains-group-kinds"] == "ConfigMap"
    assert list(record["labels"].values()) == list(labels.values())
    assert not succeeds("resources", cluster, definition=first[:1], **options)["changed"]

    assert "state: absent" in fails("resources", cluster, definition=[], **options)["msg"]
    theft = fails(
        "resources", cluster, definition=first[:1], namespace=namespace, apply_set="other"
    )
    assert "belongs to another set" in theft["msg"]
    taken = fails("resources", cluster, definition=first, namespace=namespace, apply_set="stranger")
    assert "records no set" in taken["msg"]

    succeeds("resources", cluster, state="absent", **options)
    assert names(cluster, namespace) == {"stranger"}


def test_kinds_that_hold_data_are_pruned_only_when_asked(cluster, group):
    home, spare = unique("home"), unique("spare")
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    precious = [
        manifest("v1", "Namespace", home),
        manifest("v1", "Namespace", spare),
        manifest("v1", "PersistentVolumeClaim", "data", spec=claim),
        crd(group),
    ]
    options = {"namespace": home, "apply_set": "shop"}
    everything = [*precious, config_map("stays")]
    forecast = succeeds("resources", cluster, definition=everything, check_mode=True, **options)
    assert actions(forecast) == actions(
        succeeds("resources", cluster, definition=everything, **options)
    )

    result = succeeds("resources", cluster, definition=config_map("stays"), **options)
    assert not result["changed"]
    assert len(result["kept"]) == 4
    assert "allow_deleting" in result["warnings"][0]

    kinds = ["CustomResourceDefinition", "Namespace", "PersistentVolumeClaim"]
    result = succeeds(
        "resources", cluster, definition=config_map("stays"), allow_deleting=kinds, **options
    )
    deleted = {name for name, action in actions(result).items() if action == "deleted"}
    assert deleted == {f"Namespace/{spare}", f"{kinds[0]}/widgets.{group}", f"{kinds[2]}/data"}
    assert [obj["name"] for obj in result["kept"]] == [home]  # It holds a member.


def test_a_failed_rollout_prunes_nothing(cluster, namespace):
    options = {"namespace": namespace, "apply_set": "shop"}
    succeeds("resources", cluster, definition=secret("old", a="b"), **options)
    result = fails(
        "resources", cluster, definition=workload("app"), wait=True, timeout=1, **options
    )
    assert result["diagnoses"][0]["name"] == "app"
    assert names(cluster, namespace, "Secret") == {"old"}
    assert (
        actions(succeeds("resources", cluster, definition=workload("app"), **options))["Secret/old"]
        == "deleted"
    )


def test_kustomize_projects_are_rendered(cluster, namespace, tmp_path):
    files = {"kustomization.yaml": [{"namePrefix": "a-", "resources": ["m.yml"]}]}
    project = write_files(tmp_path / "with a space", files | {"m.yml": [config_map("map")]})
    result = succeeds("resources", cluster, src=project, namespace=namespace)
    assert actions(result) == {"ConfigMap/a-map": "created"}
    (project / "m.yml").unlink()
    assert "m.yml" in fails("resources", cluster, src=project, namespace=namespace)["msg"]


def test_removal_does_not_pass_over_a_misspelt_kind_or_an_old_version(cluster, namespace, group):
    live = cluster.apply(workload("app", namespace, spec={"replicas": 0}))
    removal = {"namespace": namespace, "state": "absent"}
    for version, kind in (("apps/v1", "deployment"), ("v1", "Deployment"), ("v1", "ConfgMap")):
        result = fails("resources", cluster, definition=manifest(version, kind, "app"), **removal)
        assert f"serves no kind {kind} in {version}" in result["msg"]
    gone = [widget(group, "w"), manifest("policy/v1beta1", "PodSecurityPolicy", "old")]
    assert not succeeds("resources", cluster, definition=gone, **removal)["changed"]
    old = manifest("apps/v1beta1", "Deployment", "app")
    assert succeeds("resources", cluster, definition=old, **removal)["changed"]
    assert cluster.refresh(live) is None


def test_a_claim_is_not_called_kept_while_its_namespace_is_deleted(cluster):
    home = manifest("v1", "Namespace", namespace := unique("home"))
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = manifest("v1", "PersistentVolumeClaim", "data", spec=spec)
    options = {"namespace": namespace, "apply_set": "shop"}
    succeeds("resources", cluster, definition=[home, claim], **options)
    result = fails("resources", cluster, definition=home, state="absent", **options)
    assert f"would delete PersistentVolumeClaim {namespace}/data" in result["msg"]
    assert "deletionTimestamp" not in cluster.refresh(home)["metadata"]


def test_a_copy_of_a_secret_in_its_annotations_is_masked(cluster, namespace):
    copies = {"kapp.k14s.io/original": '{"data":{"a":"aHVudGVyMg=="}}', "plain": "hunter2"}
    made = secret("s", a="hunter2")
    made["metadata"] |= {"namespace": namespace, "annotations": copies | {"team": "shop"}}
    cluster.apply(made)
    result = succeeds("resources", cluster, definition=made, state="absent", diff=True)
    shown = json.dumps(result)
    assert "team: shop" in shown
    assert "hunter2" not in shown
    assert "aHVudGVyMg" not in shown


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"src": "kind: Secret\nstringData:\n  a: hunter2\n"}, "give it as definition"),
        ({"src": [json.dumps(secret("s", a="hunter2"))]}, "give it as definition"),
        ({"src": [secret("s", a="hunter2")]}, "give it as definition"),
        ({"src": "https://example.com/install.yaml"}, "needs a checksum"),
        ({"src": "x" * 300}, "File name too long"),
        ({"definition": "manifests/app.yml"}, "give it as src"),
    ],
)
def test_src_and_definition_mixed_up(cluster, options, words):
    result = fails("resources", cluster, **options)
    assert words in result["msg"]
    assert "hunter2" not in json.dumps(result)

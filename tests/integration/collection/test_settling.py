"""Manifests that `kubectl apply` accepts, and that a plain server-side apply refuses or fights."""

import base64
import json

import pytest

from support.cluster import unique
from support.collection import actions, fails, succeeds
from support.collection_objects import (
    claim,
    config_map,
    crd,
    manifest,
    service,
    widget,
    workload,
)
from support.waiting import eventually

RBAC = "rbac.authorization.k8s.io/v1"
CA = base64.b64encode(b"-----BEGIN CERTIFICATE-----\n").decode()
NUMBER, TEXT = {"type": "integer"}, {"type": "string"}


@pytest.fixture
def apply(cluster, namespace):
    def apply(*definition, expect=succeeds, **options):
        options = {"namespace": namespace} | options
        return expect("resources", cluster, definition=list(definition), **options)

    return apply


def autoscaler(namespace):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 9}
    return manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", namespace, spec=spec)


@pytest.mark.parametrize("installer", ["trimtab", "kubectl"])
@pytest.mark.parametrize("scaled", ["in the same task", "already", "never"])
def test_replicas_that_are_left_to_an_autoscaler_stay(cluster, namespace, apply, installer, scaled):
    fixed = workload("web", namespace, spec={"replicas": 3, "paused": True})
    free = workload("web", namespace, spec={"paused": True}, image="localhost/app:1")
    cluster.apply(fixed, manager=installer)
    if scaled == "already":
        cluster.apply(autoscaler(namespace))
    others = [autoscaler(namespace)] if scaled == "in the same task" else []
    for image in (1, 2):
        free["spec"]["template"]["spec"]["containers"][0]["image"] = f"localhost/app:{image}"
        apply(free, *others, force_conflicts=True)
        assert cluster.refresh(free)["spec"]["replicas"] == (1 if scaled == "never" else 3)
    assert not apply(free, *others)["changed"]
    apply(workload("web", namespace, spec={"replicas": 0}))


@pytest.mark.parametrize(
    ("kind", "field", "choice"),
    [("Deployment", "strategy", "Recreate"), ("StatefulSet", "updateStrategy", "OnDelete")],
)
def test_a_default_goes_with_the_choice_that_brought_it(
    cluster, namespace, apply, kind, field, choice
):
    apply(workload("web", kind=kind))
    changed = workload("web", namespace, kind=kind, spec={field: {"type": choice}})
    assert apply(changed, check_mode=True)["objects"] == apply(changed)["objects"]
    assert cluster.refresh(changed)["spec"][field] == {"type": choice}
    assert not apply(changed)["changed"]


def limits(size):
    spec = {"limits": [{"type": "PersistentVolumeClaim", "max": {"storage": size}}]}
    return manifest("v1", "LimitRange", "claims", spec=spec)


def quota(size):
    return manifest("v1", "ResourceQuota", "claims", spec={"hard": {"requests.storage": size}})


@pytest.mark.parametrize("policy", [limits, quota])
def test_a_policy_may_be_widened_for_an_object_of_the_same_task(cluster, namespace, apply, policy):
    apply(policy("1Gi"), apply_set="shop")
    probe = json.dumps(data := claim("data", namespace, size="5Gi"))
    eventually(
        lambda: not cluster.kubectl("create", "--dry-run=server", "-f-", input=probe, check=False)
    )
    assert not apply(policy("1Gi"), data, expect=fails, apply_set="shop")["changed"]
    assert "pruning comes last" in apply(data, expect=fails, apply_set="shop")["msg"]
    assert (
        actions(apply(policy("10Gi"), data, apply_set="shop"))[f"{data['kind']}/data"] == "created"
    )


def test_an_aggregated_role_settles(cluster, apply):
    name = unique("view")
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}
    selectors = {"clusterRoleSelectors": [{"matchLabels": {"into": name}}]}
    whole = manifest(RBAC, "ClusterRole", name, aggregationRule=selectors, rules=[])
    labels = {"labels": {"into": name}}
    part = manifest(RBAC, "ClusterRole", f"{name}-pods", rules=[rule], metadata=labels)
    apply(whole, part)
    eventually(lambda: cluster.refresh(whole)["rules"])
    assert not apply(whole, part)["changed"]
    assert not apply(whole, part, force_conflicts=True)["changed"]


@pytest.mark.parametrize("placeholder", ["Cg==", ""])
def test_an_injected_authority_outlives_its_placeholder(cluster, apply, group, placeholder):
    def webhook(bundle, seconds):
        hook = {
            "name": group,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": seconds,
            "clientConfig": {"caBundle": bundle, "url": "https://127.0.0.1:1/"},
        }
        kind = "ValidatingWebhookConfiguration"
        return manifest("admissionregistration.k8s.io/v1", kind, group, webhooks=[hook])

    apply(first := webhook(placeholder, 5))
    injection = {"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": CA}
    cluster.patch(first, [injection], type="json")
    assert not apply(first)["changed"]
    apply(webhook(placeholder, 6), force_conflicts=True)
    [hook] = cluster.refresh(first)["webhooks"]
    assert (hook["clientConfig"]["caBundle"], hook["timeoutSeconds"]) == (CA, 6)


@pytest.mark.parametrize("check_mode", [True, False])
def test_a_variable_with_two_values_is_refused_before_any_write(cluster, apply, check_mode):
    home = manifest("v1", "Namespace", name := unique("new"))
    twice = workload("web", env=[{"name": "MODE", "value": value} for value in ("live", "test")])
    result = apply(home, twice, expect=fails, namespace=name, check_mode=check_mode)
    assert "container main: env: MODE is listed twice" in result["msg"]
    assert cluster.refresh(home) is None


def test_saying_the_same_twice_does_no_harm(cluster, namespace, apply):
    variable, port = {"name": "MODE", "value": "live"}, {"containerPort": 80}
    apply(twice := workload("web", namespace, env=[variable] * 3, ports=[port] * 2))
    assert cluster.refresh(twice)["spec"]["template"]["spec"]["containers"][0]["env"] == [variable]


def test_a_node_port_passes_between_members_and_a_stray_is_named(cluster, namespace, apply):
    apply(old := service("old", namespace, type="NodePort"), apply_set="shop")
    ports = [{"port": 80, "nodePort": cluster.refresh(old)["spec"]["ports"][0]["nodePort"]}]
    apply(service("old", type="NodePort", ports=ports), apply_set="shop")
    new = service("new", namespace, type="NodePort", ports=ports)
    result = apply(new, expect=fails, apply_set="shop")
    assert f"Service {namespace}/old stands in the way" in result["msg"]
    assert not result["changed"]
    apply(new, service("old"), apply_set="shop")
    assert cluster.refresh(new)["spec"]["ports"][0]["nodePort"] == ports[0]["nodePort"]


def test_the_contexts_namespace_is_the_default(cluster, namespace, tmp_path):
    config = cluster.write_kubeconfig(tmp_path / "config")
    cluster.kubectl(
        "--kubeconfig", config, "config", "set-context", "--current", "--namespace", namespace
    )
    options = {"kubeconfig": config, "definition": config_map("settings"), "apply_set": "shop"}
    assert {o["namespace"] for o in succeeds("resources", cluster, **options)["objects"]} == {
        namespace
    }
    subject = {"kubeconfig": config, "kind": "ConfigMap", "name": "settings"}
    assert succeeds("rollout", cluster, **subject)["ready"]
    assert succeeds("info", cluster, **subject)["resources"]


def things(**fields):
    return {"type": "array", "items": {"type": "object", "properties": fields}}


@pytest.mark.parametrize(
    ("old", "new", "value", "lost"),
    [
        ({"size": NUMBER, "days": NUMBER}, {"size": NUMBER}, {"days": 7}, "spec.days"),
        ({"a": things(b=TEXT, c=TEXT)}, {"a": things(b=TEXT)}, {"a": [{"c": "x"}]}, "spec.a[].c"),
        (None, {"size": NUMBER}, {"size": 1, "anything": 2}, "spec.anything"),
        ({"size": NUMBER, "days": NUMBER}, {"size": NUMBER}, {"size": 1}, None),
        ({"size": NUMBER, "days": NUMBER | {"default": 7}}, {"size": NUMBER}, {"size": 1}, None),
        ({"size": NUMBER}, None, {"size": 1}, None),
    ],
)
def test_a_crd_may_not_drop_a_field_in_use(cluster, namespace, group, apply, old, new, value, lost):
    cluster.apply(crd(group, spec=old), manager="trimtab")
    stored = cluster.apply(widget(group, "w", namespace, spec=value))
    result = apply(crd(group, spec=new), expect=fails if lost else succeeds)
    if lost:
        assert f"drops the field {lost}, which is set in Widget {namespace}/w" in result["msg"]
        assert cluster.refresh(stored)["spec"] == value


def test_nor_may_its_new_storage_version(cluster, namespace, group, apply):
    old = crd(group, spec={"size": NUMBER, "days": NUMBER})
    apply(old, widget(group, "w", spec={"days": 7}))
    new = crd(group, ["v1", "v2"], spec={"size": NUMBER})
    new["spec"]["versions"][0]["schema"] = old["spec"]["versions"][0]["schema"]
    assert "drops the field spec.days" in apply(new, expect=fails)["msg"]
    assert "drops v1" in apply(crd(group, ["v2"]), expect=fails)["msg"]


def test_a_field_may_leave_the_crd_and_our_resource_together(cluster, namespace, group, apply):
    apply(crd(group, spec={"size": NUMBER, "days": NUMBER}), widget(group, "w", spec={"days": 7}))
    apply(crd(group, spec={"size": NUMBER}), new := widget(group, "w", namespace, spec={"size": 1}))
    assert cluster.refresh(new)["spec"] == {"size": 1}

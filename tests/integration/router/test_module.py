"""The router module against a real API server. Pods are in tests/node/router."""

import base64
import json

import pytest

from support.cluster import Refused, unique
from support.collection import actions
from support.router import OLD_IMAGE, certificate, put, set_variable
from support.waiting import eventually
from trimtab.system.certificates import issue, new_authority

MOVED = {"ports": [8080, 8443], "stats_port": 1937}


def contents(cluster, namespace):
    """The version of each object that a router could have made."""
    kinds = [("apps/v1", "Deployment"), ("v1", "Service"), ("v1", "Secret")]
    return {
        (kind, obj["metadata"]["name"]): obj["metadata"].get("generation")
        or obj["metadata"]["resourceVersion"]
        for api_version, kind in kinds
        for obj in cluster.list(api_version, kind, namespace)
    }


def secret(cluster, namespace, name):
    data = cluster.get("v1", "Secret", name, namespace)["data"]
    return {key: base64.b64decode(value).decode() for key, value in data.items()}


def template(cluster, namespace):
    return cluster.get("apps/v1", "Deployment", "router", namespace)["spec"]["template"]


def changed(result):
    return {name for name, action in actions(result).items() if action != "unchanged"}


def test_check_mode_forecasts_a_new_router_and_a_second_run_changes_nothing(cluster, deploy):
    namespace = unique("ingress")
    forecast = deploy(namespace=namespace, verify=True, check_mode=True)
    assert cluster.get("v1", "Namespace", namespace) is None

    first = deploy(namespace=namespace, verify=True)
    assert actions(first) == actions(forecast)
    assert changed(first) - {"CustomResourceDefinition/routes.route.openshift.io"} == {
        f"Namespace/{namespace}",
        f"ClusterRole/trimtab:router:{namespace}:router",
        f"ClusterRoleBinding/trimtab:router:{namespace}:router",
        *("ServiceAccount/router", "Secret/router-certs", "Secret/router-stats", "Service/router"),
        *("PodDisruptionBudget/router", "Deployment/router", "Route/router-canary"),
    }
    assert first["replicas"] == 2

    before = contents(cluster, namespace)
    assert not deploy(namespace=namespace, verify=True)["changed"]
    assert contents(cluster, namespace) == before
    assert changed(deploy(namespace=namespace)) == {"Route/router-canary"}


def test_the_diff_shows_an_update_and_no_secret(cluster, namespace, deploy):
    created = deploy(diff=True)
    values = [*secret(cluster, namespace, "router-certs").values()]
    values.append(secret(cluster, namespace, "router-stats")["password"])
    shown = json.dumps(created)
    for value in values:
        assert value.splitlines()[-2:][0] not in shown
        assert base64.b64encode(value.encode()).decode() not in shown
    assert "managedFields" not in shown

    before = contents(cluster, namespace)
    probe = "spec.template.spec.containers[0].livenessProbe.periodSeconds"
    update = deploy(edits=[put(probe, 20)], check_mode=True, diff=True)
    assert [each["patch"] for each in update["objects"] if each["patch"]] == [
        [
            {
                "op": "replace",
                "path": "/spec/template/spec/containers/0/livenessProbe/periodSeconds",
                "value": 20,
            }
        ]
    ]
    assert "periodSeconds: 20" in update["diff"][0]["after"]
    assert contents(cluster, namespace) == before


@pytest.mark.parametrize(("image", "restarts"), [("r:4.20", False), (OLD_IMAGE, True)])
def test_pods_restart_for_a_secret_that_they_read_only_once(
    cluster, namespace, deploy, image, restarts
):
    deploy(image=image)
    site = issue(new_authority("authority"), "site")
    given = {"cert": site.certificate_pem.decode(), "key": site.key_pem.decode()}

    result = deploy(image=image, certificate=given)
    assert ("Deployment/router" in changed(result)) == restarts
    assert secret(cluster, namespace, "router-certs")["tls.crt"] == given["cert"]
    assert not deploy(image=image)["changed"]
    assert changed(deploy(image=image, stats_password="Correct-Horse")) == {
        "Secret/router-stats",
        "Deployment/router",
    }


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"stats_port": 443}, "port 443 would be bound twice"),
        ({"replicas": 3}, "room for 2 of 3 replicas"),
        ({"selector": "pool=none"}, "no label pool=none"),
        ({"edits": [put("spec.template.spec.hostNetwrok", True)]}, "hostNetwrok"),
        ({"edits": [put("spec.minReadySeconds", -1)]}, "spec.minReadySeconds"),
        ({"certificate": {"cert": "text", "key": "words"}}, "certificate.key"),
        ({"env_": {"NAMESPACE_LABELS": "a b"}}, "NAMESPACE_LABELS"),
        ({"alongside": [{"name": "b", "image": "r", "route_labels": "a"}]}, "no route_labels"),
        ({"type": "traefik", "gateway_api": True}, "httproutes.gateway.networking.k8s.io (v1)"),
        ({"verify_url": "lb.example.test"}, "verify_url"),
        ({"verify": True, "namespace_labels": "team=a"}, "does not select"),
    ],
)
def test_what_cannot_work_is_refused_before_any_write(cluster, namespace, deploy, options, words):
    result = deploy(fails=True, **options)
    assert result["msg"].startswith(f"Router {namespace}/router: ")
    assert words in result["msg"]
    assert not result["changed"]
    assert contents(cluster, namespace) == {}


def test_a_second_call_may_not_publish_the_routes_of_the_first(cluster, namespace, deploy):
    internal = {"name": "internal", "host_network": False, "route_labels": f"for={namespace}"}
    public = {"namespace": cluster.new_namespace(), "check_mode": True}
    deploy(**internal)
    try:
        assert "router has no route_labels" in deploy(fails=True)["msg"]
        assert any(f"for={namespace}" in text for text in deploy(**public)["warnings"])
        header = {"name": "payroll", "labels": {"for": namespace}}
        route = {"apiVersion": "route.openshift.io/v1", "kind": "Route", "metadata": header}
        cluster.apply(route | {"spec": {"to": {"name": "web"}}}, namespace)
        assert f"for={namespace}" in deploy(**public, fails=True)["msg"]
        assert deploy(**public, route_labels="*")["changed"]
    finally:
        deploy(name="internal", state="absent")  # Other tests deploy routers with no selector.


def test_a_certificate_that_is_used_as_it_is_must_load(cluster, namespace, deploy):
    weak = certificate(bits=1024)
    for key, words in ((weak["key"], "too weak"), (certificate()["key"], "not the key of")):
        data = {"tls.crt": weak["cert"], "tls.key": key}
        tls = {"metadata": {"name": "router-certs"}, "stringData": data}
        cluster.apply({"apiVersion": "v1", "kind": "Secret", **tls}, namespace)
        message = deploy(fails=True)["msg"]
        assert words in message
        assert "router-certs" in message
    assert list(contents(cluster, namespace)) == [("Secret", "router-certs")]


def test_a_namespace_that_forbids_host_ports_is_refused(cluster, deploy):
    strict = cluster.new_namespace({"pod-security.kubernetes.io/enforce": "baseline"})
    assert "Pod Security level baseline" in deploy(namespace=strict, fails=True)["msg"]
    assert deploy(namespace=strict, host_network=False)["changed"]


def test_routers_on_the_same_nodes_must_differ_in_every_port(namespace, deploy):
    deploy(image=OLD_IMAGE)
    second = {"name": "second", "image": OLD_IMAGE}

    assert f"of router {namespace}/router" in deploy(**second, fails=True)["msg"]
    assert "port 10443" in deploy(**second, **MOVED, fails=True)["msg"]
    edits = [set_variable(f"ROUTER_SERVICE_{n}_PORT", p) for n, p in (("NO_SNI", 1), ("SNI", 2))]
    assert deploy(**second, **MOVED, edits=edits)["changed"]


def test_a_pod_that_holds_a_port_is_named(cluster, namespace, pool, deploy):
    container = {"name": "nginx", "image": "x", "ports": [{"containerPort": 1, "hostPort": 443}]}
    spec = {"nodeName": f"{pool.removeprefix('pool=')}-1", "containers": [container]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": spec}
    eventually(lambda: cluster.apply(pod, namespace))

    assert f"container nginx of pod {namespace}/web" in deploy(fails=True)["msg"]
    assert "room for 1 of 2" in deploy(check_capacity=False)["warnings"][0]
    assert not deploy()["changed"]  # no refusal, since nothing would be written


def test_removal_keeps_what_is_shared_or_someone_elses(cluster, namespace, deploy):
    tls = {"metadata": {"name": "router-certs"}, "stringData": {"tls.crt": "x", "tls.key": "y"}}
    cluster.apply({"apiVersion": "v1", "kind": "Secret", **tls}, namespace)
    deploy(service_type="NodePort")
    deploy(name="second", service_account="router", **MOVED)

    assert deploy(state="absent", check_mode=True)["changed"]
    assert "ServiceAccount/router" not in actions(deploy(state="absent"))
    assert "ServiceAccount/router" in actions(deploy(name="second", state="absent", wait=True))
    assert list(contents(cluster, namespace)) == [("Secret", "router-certs")]
    assert not deploy(state="absent")["changed"]


def test_someone_elses_objects_are_neither_written_nor_deleted(cluster, namespace, deploy):
    def theirs(kind, name, **content):
        header = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}
        return cluster.apply(header | content, namespace)

    theirs("Secret", "router-stats", stringData={"token": "t"})
    assert "router-stats is someone else's" in deploy(fails=True, force_conflicts=True)["msg"]
    login = theirs("Secret", "router-stats", stringData={"username": "u", "password": "Theirs-1"})
    assert "never overwritten" in deploy(fails=True, stats_password="Correct-Horse")["msg"]
    service = theirs("Service", "router", spec={"ports": [{"name": "a", "port": 1}]})
    assert f"Service {namespace}/router is someone else's" in deploy(fails=True)["msg"]
    cluster.delete(service)

    unlabelled = [put("metadata.labels", {"a": "b"})]  # The Deployment is still its own.
    deploy(edits=unlabelled)
    assert not deploy(edits=unlabelled)["changed"]
    assert actions(deploy(state="absent"))["Deployment/router"] == "deleted"
    assert cluster.refresh(login) == login


def test_traefik_has_its_class_to_itself_and_is_removed_without_its_type(
    cluster, namespace, deploy
):
    name = unique("edge")
    options = {"type": "traefik", "name": name, "image": None, "host_network": False}
    forecast = deploy(**options, check_mode=True)
    made = actions(deploy(**options))
    assert made == actions(forecast)
    assert {f"IngressClass/{name}", f"PodDisruptionBudget/{name}"} <= made.keys()
    assert not deploy(**options)["changed"]
    assert "it runs as traefik" in deploy(name=name, fails=True)["msg"]

    namesake = {**options, "namespace": cluster.new_namespace()}
    assert "belongs to another router" in deploy(**namesake, fails=True)["msg"]
    assert not deploy(**namesake, state="absent")["changed"]
    assert actions(deploy(name=name, state="absent")).keys() == made.keys()


def test_removal_keeps_an_account_that_another_kind_of_workload_uses(cluster, namespace, deploy):
    deploy()
    cluster.kubectl("create", "cronjob", "c", "--image=x", "--schedule=@yearly", "-n", namespace)
    cluster.kubectl("set", "serviceaccount", "cronjob/c", "router", "-n", namespace)
    assert "ServiceAccount/router" not in actions(deploy(state="absent"))


def test_a_field_that_someone_else_changed_is_taken_back_only_on_request(
    cluster, namespace, deploy
):
    deploy()
    cluster.kubectl("set", "image", "deployment/router", "router=other", "--namespace", namespace)
    assert "kubectl-set" in deploy(fails=True)["msg"]
    assert changed(deploy(force_conflicts=True)) == {"Deployment/router"}


def test_a_rollback_restores_only_what_the_module_had_set(
    cluster, namespace, deploy, make_available
):
    deploy(replicas=1)
    deployment = cluster.get("apps/v1", "Deployment", "router", namespace)
    foreign = {"metadata": {"annotations": {"someone": "else"}}}
    cluster.patch(deployment, {"spec": {"template": foreign, "paused": True}})
    before = template(cluster, namespace), secret(cluster, namespace, "router-stats")
    make_available()

    update = {"stats_password": "Correct-Horse", "edits": [set_variable("A", "b")], **MOVED}
    result = deploy(replicas=1, **update, wait=True, trial=False, timeout=1, fails=True)

    assert "rolled_back" in result
    assert (template(cluster, namespace), secret(cluster, namespace, "router-stats")) == before
    assert not deploy(replicas=1)["changed"]


def test_the_route_crd_checks_and_defaults_routes(cluster, namespace, deploy):
    deploy()

    def route(**spec):
        header = {"apiVersion": "route.openshift.io/v1", "kind": "Route"}
        return cluster.apply({**header, "metadata": {"name": "web"}, "spec": spec}, namespace)

    assert route(to={"name": "web"}, newField=1)["spec"] == {
        "to": {"kind": "Service", "name": "web", "weight": 100},
        "wildcardPolicy": "None",
        "newField": 1,
    }
    with pytest.raises(Refused, match=r"spec\.tls\.termination"):
        route(to={"name": "web"}, tls={"termination": "egde"})

    def headers(*request, **spec):
        return route(to={"name": "web"}, httpHeaders={"actions": {"request": request}}, **spec)

    def setting(value, name="X-A"):
        return {"name": name, "action": {"type": "Set", "set": {"value": value}}}

    deleting = {"name": "X-B", "action": {"type": "Delete"}}
    assert headers(setting("100%% %{+Q}[req.hdr(host),lower] é"), deleting)
    for bad in [
        *([setting(value)] for value in ("50%", "%[src]", "%[res.hdr(a)]", "a\nb", "")),
        *([setting("a", name)] for name in ("X A", "Set-Cookie", "PROXY")),
        [setting("a"), setting("b")],
        [{"name": "X-A", "action": {"type": "Set"}}],
        [setting("a", f"X-{number}") for number in range(21)],
    ]:
        with pytest.raises(Refused, match="httpHeaders"):
            headers(*bad)
    with pytest.raises(Refused, match="passthrough"):
        headers(deleting, tls={"termination": "passthrough"})

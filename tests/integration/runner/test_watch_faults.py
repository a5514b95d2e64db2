"""No change is lost, whatever happens between the runner and the API server."""

import copy
from base64 import b64encode

import pytest

from support.cluster import Cluster, unique
from support.gate import GATE_TASK, Gate
from support.gateway import Gateway
from support.operator import config_map, crd
from support.tcp_relay import TcpRelay
from support.waiting import eventually
from trimtab.system.certificates import issue, new_authority

EVERYTHING = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]


@pytest.fixture(autouse=True)
def one_watch(project):
    project.watch(GATE_TASK)


@pytest.mark.slow
def test_a_silent_freeze_of_all_connections(project):
    relay = project.relay()
    operator = project.start(kubeconfig=relay.kubeconfig)
    operator.wait_success(project.create())
    relay.freeze()
    project.wait_condition(project.create())


@pytest.mark.slow
def test_an_outage_during_which_history_is_lost(cluster, project):
    relay, gate = project.relay(), Gate(project)
    operator = project.start(kubeconfig=relay.kubeconfig)
    owner = project.create(gate.spec)
    dependent = gate.wait().apply(config_map("dependent"), project.namespace)
    gate.open()
    edited, deleted, untouched = (project.create() for _ in range(3))
    for each in (owner, edited, deleted, untouched):
        operator.wait_success(each)
    since = cluster.refresh(untouched)["metadata"]["resourceVersion"]

    relay.refuse()
    project.edit(edited, n=1)
    cluster.delete(deleted)
    cluster.delete(dependent)
    # A change to the CRD makes the server start a new history, so the old one answers 410.
    cluster.apply(
        crd(project.group, "Thing")
        | {
            "spec": crd(project.group, "Thing")["spec"]
            | {"names": {"kind": "Thing", "plural": "things", "categories": ["new"]}}
        }
    )
    path = f"/apis/{project.group}/v1/things?watch=1&timeoutSeconds=1&resourceVersion={since}"
    eventually(lambda: '"code":410' in cluster.kubectl("get", "--raw", path))
    eventually(lambda: "cannot reach" in operator.probe("/readyz")[1])
    assert operator.probe("/healthz")[0] == 200
    relay.heal()

    project.wait_condition(edited)
    operator.wait_success(owner, 2)
    operator.wait_ready()
    assert operator.metric("resource_created_at_seconds", name=deleted["metadata"]["name"]) is None
    assert len(operator.causes(untouched)) == 1


def test_a_dependent_that_comes_and_goes_before_its_kind_can_be_watched(cluster, project):
    account, gate = cluster.new_account(project.namespace), Gate(project)
    may_create = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["create"]}
    cluster.grant(account, [EVERYTHING[0] | {"apiGroups": [project.group]}, may_create])
    operator = project.start(kubeconfig=project.relay(account).kubeconfig)
    thing = project.create(gate.spec)
    path = f"/api/v1/namespaces/{project.namespace}/configmaps"
    made = gate.wait().request("POST", path, config_map("brief"))
    gate.open()
    operator.wait_success(thing)
    cluster.delete(made)
    cluster.grant(account, EVERYTHING)
    operator.wait_success(thing, 2)
    assert operator.causes(thing)[1][0].startswith("dependent deleted")


def test_a_crd_that_is_deleted_and_made_again(cluster, project):
    operator = project.start()
    operator.wait_success(project.create(name="same"))
    definition = crd(project.group, "Thing")
    cluster.delete(definition)
    operator.wait_for("Cannot watch")
    eventually(lambda: cluster.refresh(definition) is None)
    cluster.apply(definition)
    project.wait_condition(project.create(name="same"))


def test_a_list_of_several_pages(cluster, project):
    things = [project.create(labels={"number": str(number)}) for number in range(120)]
    project.watches.clear()
    project.watch(
        GATE_TASK,
        definition=None,
        finalizer={"name": "a/b", "vars": {"a": 1}},
        selector={
            "matchExpressions": [{"key": "number", "operator": "In", "values": [0, 60, 119]}]
        },
    )
    last = max(things, key=lambda thing: thing["metadata"]["name"])
    cluster.patch(last, {"metadata": {"labels": {"number": "0"}}})
    operator = project.start()
    for each in (things[0], things[60], things[119], last):
        assert operator.wait_success(each) and operator.causes(each) == [["catch-up"]]


@pytest.fixture
def gateway(cluster):
    authority = new_authority("gateway")
    with Gateway(cluster, issue(authority, "g", hosts=["127.0.0.1"]).server_context()) as gateway:
        gateway.trust = {
            "certificate-authority-data": b64encode(authority.certificate_pem).decode()
        }
        yield gateway


def test_throttling_with_retry_after(cluster, project, gateway, request):
    account = cluster.new_account(project.namespace)
    cluster.grant(account, EVERYTHING)
    request.addfinalizer((relay := TcpRelay(gateway.url)).close)
    user, path = {"token": cluster.token(account)}, project.directory / "kubeconfig"
    kubeconfig = cluster.write_kubeconfig(path, user, server=relay.url, **gateway.trust)
    operator = project.start(kubeconfig=kubeconfig).wait_ready()

    head = {"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "metadata": {"name": unique("jail")}}
    no_seats = {"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0}
    level = {"type": "Limited", "limited": no_seats | {"limitResponse": {"type": "Reject"}}}
    subject = {key: account["metadata"][key] for key in ("name", "namespace")}
    rule = {
        "subjects": [{"kind": "ServiceAccount", "serviceAccount": subject}],
        "resourceRules": [EVERYTHING[0] | {"clusterScope": True, "namespaces": ["*"]}],
    }
    flow = {
        "priorityLevelConfiguration": head["metadata"],
        "matchingPrecedence": 2,
        "rules": [rule],
    }
    jail = [
        cluster.apply(head | {"kind": "PriorityLevelConfiguration", "spec": level}),
        cluster.apply(head | {"kind": "FlowSchema", "spec": flow}),
    ]
    as_account = Cluster(cluster.kubeconfig_for(account, project.directory / "kc"), "kubectl")
    hogs = []

    def throttled():
        # Even a level without seats serves one request. One whose body never comes fills it.
        hogs.append(hog := as_account._http.connection_from_url(cluster.server)._new_conn())
        headers = {"Content-Length": "9", "Content-Type": "application/json"}
        hog.request("POST", "/api/v1/namespaces", headers=as_account._headers | headers)
        if any(seen.retry_after for seen in watches()):
            return operator.metric("rest_client_requests_total", code="429")
        return relay.reset()

    def watches():
        return [seen for seen in gateway.seen if f"/{project.group}/v1/things?" in seen.path]

    eventually(throttled, interval=1)
    # The server's own delay starts at 1 s, which the runner's back-off alone might reach.
    lengthened = []

    def lengthen(seen):
        if seen in watches() and not lengthened:
            lengthened.append(seen)
            return 429, {"Retry-After": "5"}
        return None

    gateway.interfere = lengthen
    eventually(lambda: lengthened and watches()[-1] is not lengthened[0])
    assert watches()[watches().index(lengthened[0]) + 1].time - lengthened[0].time >= 5
    thing = project.create()
    for hog in hogs:
        hog.close()
    for each in jail:
        cluster.delete(each)
    project.wait_condition(thing)


def test_server_errors(cluster, project):
    thing, sound = project.create(), crd(project.group, "Thing")
    # With its conversion webhook down, the server cannot read what it has stored as v1.
    broken = copy.deepcopy(sound)
    [v1] = broken["spec"]["versions"]
    broken["spec"]["versions"].append(v1 | {"name": "v2", "storage": False})
    service = {"service": {"namespace": project.namespace, "name": "absent"}}
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": service}
    broken["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
    cluster.apply(broken)
    eventually(lambda: cluster.path(f"{project.group}/v2", "Thing"))
    project.watches.clear()
    project.watch(GATE_TASK, version="v2", definition=None)
    operator = project.start()
    assert "conversion webhook" in operator.wait_for("Cannot watch")["error"]
    assert operator.metric("rest_client_requests_total", code="500")
    cluster.patch(sound, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})
    project.wait_condition(thing)


@pytest.mark.parametrize("failure", ["refuse", "blackhole"])
def test_another_endpoint_takes_over_from_a_failing_load_balancer(cluster, project, failure):
    balancer, direct = project.relay(), project.relay()
    # The server's certificate is for neither address: only the cluster's own name verifies.
    kubeconfig = cluster.write_kubeconfig(
        project.directory / "kubeconfig", server=balancer.url.replace("127.0.0.1", "localhost")
    )
    unnamed = direct.url.replace("127.0.0.1", "[::ffff:127.0.0.1]")
    operator = project.start(
        f"--api-server={unnamed}", *project.election(15), kubeconfig=kubeconfig
    )
    operator.wait_success(project.create())
    getattr(balancer, failure)()
    project.wait_condition(project.create())
    assert operator.wait_for("Moved to another API endpoint")["endpoint"] == unnamed

"""Room on the nodes, neighbours' ports, and a strategy that cannot deadlock."""

import math

import pytest

from ansible_collections.trimtab.k8s.plugins.module_utils._router.placement import (
    Findings,
    Tenant,
    assess,
    eligible,
)
from support.router import OLD_IMAGE, node, put, workload

INFRA = [node("a", region="infra"), node("b", region="infra")]
NODES = [*INFRA, node("c", region="apps")]
TAINT = {"key": "edge", "value": "1", "effect": "NoSchedule"}
MOVED = {"ports": [8080, 8443], "stats_port": 1937}


def findings(nodes=NODES, others=(), **options):
    return assess(workload(**options).deployment, nodes, others)


def neighbour(on=(), waiting=0, **options):
    return Tenant("router other/x", workload(**options).pod, frozenset(on), waiting)


def test_host_ports_allow_one_replica_per_selected_node():
    assert findings(selector="region=infra", replicas=2) == Findings()
    (shortage,) = findings(selector="region=infra", replicas=3).shortages
    assert "room for 2 of 3 replicas" in shortage
    assert "node c: no label region=infra" in shortage


def test_without_host_ports_one_node_is_enough():
    assert findings(replicas=9, host_network=False) == Findings()
    assert findings(selector="region=moon", host_network=False).shortages


def test_no_replicas_need_no_room():
    assert findings(selector="region=moon", replicas=0) == Findings()


@pytest.mark.parametrize(
    ("taint", "toleration", "fits"),
    [
        (TAINT, None, False),
        (TAINT, {"key": "edge", "value": "1"}, True),
        (TAINT, {"key": "edge", "value": "2"}, False),
        (TAINT, {"operator": "Exists"}, True),
        (TAINT, {"operator": "Exists", "effect": "NoExecute"}, False),
        ({**TAINT, "effect": "PreferNoSchedule"}, None, True),
        ({"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}, None, True),
    ],
)
def test_taints(taint, toleration, fits):
    found = findings([node("a", [taint])], tolerations=[toleration] if toleration else [])
    assert ["taint edge" in text for text in found.shortages] == ([] if fits else [True])


def test_an_affinity_narrows_the_nodes():
    term = {"matchExpressions": [{"key": "region", "operator": "NotIn", "values": ["infra"]}]}
    key = "spec.template.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution"
    assert eligible(workload(edits=[put(key, {"nodeSelectorTerms": [term]})]).pod, NODES) == {"c"}


def test_a_cordoned_node_counts_for_the_default_replicas_but_gives_no_room():
    nodes = [node("a"), node("b", cordoned=True)]
    assert eligible(workload().pod, nodes) == {"a", "b"}
    assert "node b: cordoned" in findings(nodes, replicas=2).shortages[0]


def test_routers_with_equal_ports_share_a_pool_while_it_has_room():
    assert findings(others=[neighbour(on="a")], replicas=2) == Findings()
    (shortage,) = findings(others=[neighbour(on="a")], replicas=3).shortages
    assert (
        "node a: port 80 is needed both by HAProxy (HTTP, set by ROUTER_SERVICE_HTTP_PORT) of this "
        "router and by HAProxy (HTTP, set by ROUTER_SERVICE_HTTP_PORT) of router other/x "
        "(likewise 443, 1936)"
    ) in shortage


def test_a_router_that_has_no_nodes_yet_keeps_its_room():
    waiting = neighbour(waiting=2)
    assert findings(others=[waiting], selector="region=infra", replicas=1) == Findings()
    assert findings(others=[waiting], selector="region=infra", replicas=2).shortages


def test_hidden_ports_conflict_although_the_scheduler_would_accept_both():
    old = neighbour(on="a", image=OLD_IMAGE)
    (conflict,) = findings(others=[old], image=OLD_IMAGE, **MOVED).conflicts
    assert "on node a, port 10443" in conflict
    assert "router other/x (likewise 10444)" in conflict

    env = {"ROUTER_SERVICE_SNI_PORT": 10446, "ROUTER_SERVICE_NO_SNI_PORT": 10445}
    assert findings(others=[old], image=OLD_IMAGE, env=env, **MOVED) == Findings()
    assert findings(others=[old], image=OLD_IMAGE, selector="region=apps", **MOVED) == Findings()
    assert findings(others=[old], **MOVED) == Findings()


def test_two_routers_with_stats_off_still_meet_on_1936():
    found = findings(INFRA[:1], [neighbour(on="a", stats_port=0)], **MOVED | {"stats_port": 0})
    assert "port 1936" in found.shortages[0]


@pytest.mark.parametrize(
    ("port", "clashes"),
    [
        ({"containerPort": 8080, "hostPort": 80}, True),
        ({"containerPort": 80}, False),
        ({"containerPort": 80, "hostPort": 80, "protocol": "UDP"}, False),
    ],
)
def test_any_pod_can_hold_a_host_port(port, clashes):
    web = Tenant("pod x/web", {"containers": [{"name": "nginx", "ports": [port]}]}, frozenset("a"))
    found = findings(INFRA[:1], [web]).shortages
    assert ["container nginx of pod x/web" in text for text in found] == [True] * clashes


def test_without_nodes_only_a_certain_overlap_is_refused():
    other = neighbour(waiting=1, selector="region=infra")
    assert findings([], [other], selector="region=infra,zone=a").shortages
    assert not findings([], [other], selector="region=apps").shortages
    assert findings([]).warnings


@pytest.mark.parametrize("replicas", range(1, 10))
def test_with_host_ports_an_old_pod_can_always_go_first(replicas):
    limits = workload(replicas=replicas).deployment["spec"]["strategy"]["rollingUpdate"]
    may_stop = limits["maxUnavailable"]
    assert limits["maxSurge"] == 0
    assert (math.floor(replicas / 4) if may_stop == "25%" else may_stop) >= 1


def test_an_edited_strategy_that_needs_a_spare_node_must_have_one():
    limits = {"maxSurge": "25%", "maxUnavailable": "25%"}
    options = {"replicas": 2, "edits": [put("spec.strategy.rollingParams", limits)]}
    assert findings(NODES, **options) == Findings()
    assert "deadlock" in findings(INFRA, **options).shortages[0]


def test_the_strategy_follows_edits_that_add_host_ports():
    def surge(*edits):
        built = workload(host_network=False, edits=list(edits))
        return built.deployment["spec"]["strategy"]["rollingUpdate"]["maxSurge"]

    assert (surge(), surge(put("spec.template.spec.hostNetwork", True))) == ("25%", 0)

"""Names, images and selectors, as people write them."""

import pytest

from ansible_collections.trimtab.k8s.plugins.module_utils._router import labels, manifests
from ansible_collections.trimtab.k8s.plugins.module_utils._router.workload import build_workload
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.errors import InputError
from support.router import OLD_IMAGE, router, workload


@pytest.mark.parametrize(
    "selector",
    [
        "region=infra,example.com/edge=true",
        " region = infra , example.com/edge==true, ",
        {"region": "infra", "example.com/edge": True},
    ],
)
def test_every_spelling_of_a_node_selector_gives_the_same_labels(selector):
    assert router(selector=selector).selector == {"region": "infra", "example.com/edge": "true"}


def test_the_old_image_pattern_is_expanded():
    given = router(image="example.test/ose-${component}:${version}", version="v3.6.126")
    assert given.image == "example.test/ose-haproxy-router:v3.6.126"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"selector": "region-"}, "selector: 'region-' is not a label selector"),
        ({"selector": "region!=infra"}, "is not key=value"),
        ({"selector": "region"}, "is not key=value"),
        ({"selector": "a=1,a=2"}, "two values for a"),
        ({"selector": {"a": "1,b=2"}}, "is not a label selector"),
        ({"selector": ["a=b"]}, "neither a mapping nor text"),
        ({"route_labels": "shard in (a"}, "route_labels"),
        ({"route_labels": ""}, 'route_labels: it is empty.*audience=internal.*"\\*"'),
        ({"namespace_labels": {}}, "namespace_labels: it is empty"),
        ({"image": None}, "image: missing"),
        ({"name": "Router"}, "name: 'Router'"),
        ({"name": "r" * 57}, "at most 56"),
        ({"domain": "*.example.com"}, "domain"),
        ({"image": "r:${version}"}, "needs a version"),
        ({"image": "r:${version}", "version": 4.2}, "quote 4.2"),
        ({"image": "r:${tag}"}, "not an image reference"),
        ({"replicas": -1, "ports": ["x"]}, "2 problems"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        workload(**options)


@pytest.mark.parametrize(
    "shard", ["a=1", "router=x", "a in (1, 2),a!=1", "a,!b", "a notin (1),b=", "a,a!=1", "a>3"]
)
def test_the_canary_belongs_to_the_shard(shard):
    canary = manifests.canary(workload(route_labels=shard))
    assert labels.parse(shard, "shard").matches(canary["metadata"]["labels"])


@pytest.mark.parametrize(
    ("options", "openshift", "more"),
    [
        ({}, False, set()),
        ({"stats_port": 1936}, False, {"tokenreviews", "subjectaccessreviews"}),
        ({"image": OLD_IMAGE}, False, {"endpoints"}),
        ({"env": {"ROUTER_WATCH_ENDPOINTS": True}}, False, {"endpoints"}),
        ({"namespace_labels": "team=a"}, False, {"namespaces"}),
        ({}, True, {"securitycontextconstraints"}),
    ],
)
def test_rights_are_granted_only_when_they_are_needed(options, openshift, more):
    options = {"stats_port": 0, **options}
    rules = manifests.rules(build_workload(router(**options), openshift=openshift))
    granted = {resource for rule in rules for resource in rule["resources"]}
    assert granted == {"routes", "routes/status", "services", "endpointslices"} | more


def test_a_public_service_does_not_expose_the_stats_port():
    services = manifests.services(workload(service_type="LoadBalancer"))
    assert {s["spec"]["type"]: [p["port"] for p in s["spec"]["ports"]] for s in services} == {
        "LoadBalancer": [80, 443],
        "ClusterIP": [1936],
    }

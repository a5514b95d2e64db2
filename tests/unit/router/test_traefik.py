"""Traefik's flags, rights and privileges, and what its log says."""

import pytest

from ansible_collections.trimtab.k8s.plugins.module_utils._router import manifests
from ansible_collections.trimtab.k8s.plugins.module_utils._router.placement import Tenant, assess
from ansible_collections.trimtab.k8s.plugins.module_utils._router.traefik import arguments, log
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.errors import InputError
from support.router import node, put, traefik, workload


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"route_labels": "a=b"}, "route_labels: the type traefik cannot honour"),
        ({"extended_validation": True, "stats_password": "x"}, "2 problems"),
        ({"env": {"ROUTER_CIPHERS": "modern"}}, "traefik cannot honour ROUTER_CIPHERS"),
        ({"stats_port": 0}, "stats_port"),
        ({"type": "haproxy", "image": "r", "gateway_api": True}, "gateway_api: the type haproxy"),
        ({"image": "traefik:v2.11"}, "older than Traefik 3"),
        ({"env": {"TRAEFIK_LOG_LEVEL": "INFO"}}, "Put --log.level in args"),
        ({"args": ["--log.level", "INFO"]}, "'INFO' is not like"),
        ({"args": ["--configFile=/t.yml"]}, "passes over all other flags"),
        ({"args": ["--serversTransport.forwardingTimeouts.dialTimeout=5x"]}, "not a duration"),
        ({"args": ["--entryPoints.ssh.address=:443"]}, "port 443 would be bound twice"),
        ({"edits": [put("spec.template.spec.containers[0].args", ["--api"])]}, "must append"),
    ],
)
def test_what_it_cannot_honour_is_refused_by_name(options, message):
    def check():
        built = traefik(**options)
        built.router.program.check(built)

    with pytest.raises(InputError, match=message):
        check()


def test_it_calls_nobody_and_its_ports_follow_its_flags():
    built = traefik(args=["--entryPoints.web.address=:81/tcp", "--entryPoints.ssh.address=:22"])
    flags = arguments.flags(built.container)
    assert flags["--global.checknewversion"] == flags["--global.sendanonymoususage"] == "false"
    assert [each.port for each in built.listeners] == [81, 443, 1936, 22]
    assert built.ports["http"].container == 81
    assert [claim.port for claim in built.claims if not claim.declared] == [22]


def test_ports_conflict_across_types():
    haproxy = Tenant("router other/x", workload().pod, frozenset("a"))
    (shortage,) = assess(traefik().deployment, [node("a")], [haproxy]).shortages
    assert (
        "by Traefik (HTTP, set by --entrypoints.web.address) of this router and by HAProxy"
        in shortage
    )


@pytest.mark.parametrize(
    ("options", "level", "user"),
    [
        ({"host_network": False}, "restricted", 65532),
        ({"ports": [8080, 8443]}, "privileged", 65532),
        ({}, "privileged", 0),
    ],
)
def test_it_is_root_only_for_a_low_port_of_the_node(options, level, user):
    built = traefik(**options)
    assert manifests.security_level(built) == level
    assert built.pod["securityContext"]["runAsUser"] == user


def test_a_new_namespace_fits_every_router_that_is_listed_for_it():
    made = manifests.namespace_for(traefik(host_network=False), [workload(host_network=False)])
    assert made["metadata"]["labels"][manifests.POD_SECURITY] == "baseline"


@pytest.mark.parametrize(
    ("options", "written"),
    [
        ({}, set()),
        ({"service_type": "LoadBalancer"}, {"ingresses"}),
        ({"gateway_api": True, "version": "v3.1.0"}, {"gatewayclasses", "gateways", "httproutes"}),
    ],
)
def test_it_may_write_only_the_status_that_it_publishes(options, written):
    rules = manifests.rules(traefik(**options))
    writing = [rule for rule in rules if set(rule["verbs"]) - {"get", "list", "watch"}]
    assert {rule["resources"][0] for rule in writing} == {f"{each}/status" for each in written}


# As Traefik 3.7 prints them.
FATAL = '{{"level":"error","error":"command traefik error: {}","message":"Command error"}}'
DECODING = "failed to decode configuration from flags: "


@pytest.mark.parametrize(
    ("line", "setting"),
    [
        (FATAL.format(DECODING + "field not found, node: entrypoint"), "--entrypoint.web.foo"),
        (FATAL.format(DECODING + r"time: unknown unit \"x\" in duration \"5x\""), "--a.wait"),
        (FATAL.format("flag needs an argument: -x"), "-x"),
        (
            "2026-12-30T05:16:26Z ERR Cannot start the provider *ingress.Provider "
            r'error="invalid ingress label selector: \"a b\""',
            "--a.labels",
        ),
        (FATAL.format("something new"), ""),
        (
            '2026-12-30T05:16:26Z ERR Cannot create service error="service not found" ingress=a',
            None,
        ),
    ],
)
def test_an_error_of_its_own_configuration_is_traced_to_the_argument(line, setting):
    container = {"args": ["--entryPoint.web.foo=1", "--a.wait=5x", "--a.labels=a b"]}
    found = log.complaint(f"{line}\n", container)
    assert (found and found.setting.removeprefix("the argument ")) == setting


def test_a_pod_does_not_wait_for_an_ingress_that_it_cannot_see():
    def path(*args):
        return traefik(args=list(args)).container["startupProbe"]["httpGet"]["path"]

    assert path() == path("--providers.kubernetesIngress.namespaces=a,default") == "/"
    assert path("--providers.kubernetesIngress.namespaces=a") == "/ping"

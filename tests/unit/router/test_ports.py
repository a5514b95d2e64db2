"""Which process binds which port, and what follows for the declared ports and the probes."""

import pytest

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.errors import InputError
from support.router import OLD_IMAGE, put, router, set_variable, workload


def bound(built):
    return {each.port: each.process for each in built.listeners}


def declared(built):
    return {p["name"]: (p["containerPort"], p.get("hostPort")) for p in container(built)["ports"]}


def container(built):
    return built.pod["containers"][0]


def test_equal_stats_port_and_listen_port_are_one_listener():
    built = workload()
    assert (built.env["STATS_PORT"], built.env["ROUTER_LISTEN_ADDR"]) == ("1936", "0.0.0.0:1936")
    assert bound(built) == {80: "HAProxy", 443: "HAProxy", 1936: "the controller"}


@pytest.mark.parametrize(
    ("options", "port", "process", "ready_path"),
    [
        ({"stats_port": 1937}, 1937, "the controller", "/healthz/ready"),
        ({"stats_port": 0}, 1936, "HAProxy", "/healthz"),
        ({"env": {"ROUTER_METRICS_TYPE": ""}}, 1936, "HAProxy", "/healthz"),
        ({"env": {"STATS_PORT": 1940}}, 1940, "the controller", "/healthz/ready"),
        ({"image": "r:v3.6.126"}, 1936, "the controller", "/healthz"),
        (
            {"edits": [set_variable("ROUTER_LISTEN_ADDR", "0.0.0.0:1935")]},
            1935,
            "the controller",
            "/healthz/ready",
        ),
    ],
)
def test_the_declared_port_and_the_probes_follow_the_stats_listener(
    options, port, process, ready_path
):
    built = workload(**options)
    assert bound(built)[port] == process
    assert declared(built)["stats"] == (port, port)
    assert container(built)["livenessProbe"]["httpGet"] == {"path": "/healthz", "port": port}
    assert container(built)["readinessProbe"]["httpGet"] == {"path": ready_path, "port": port}


@pytest.mark.parametrize(
    ("listed", "http", "https"),
    [
        (["80:80", "443:443"], 80, 443),
        (["443:443", "8053:8053", "80:80"], 80, 443),
        (["8080:8080", "8443:8443"], 8080, 8443),
        (["53/udp", 80, " 8443 : 8443 "], 80, 8443),
        ([], 80, 443),
    ],
)
def test_ports_move_the_listeners(listed, http, https):
    found = declared(workload(ports=listed))
    assert (found["http"], found["https"]) == ((http, http), (https, https))


def test_off_the_host_network_only_the_second_half_is_a_host_port():
    built = workload(host_network=False, ports=["80:8080", 443])
    assert declared(built) == {"http": (80, 8080), "https": (443, None), "stats": (1936, None)}
    assert [claim.port for claim in built.claims] == [8080]


@pytest.mark.parametrize(
    ("image", "hidden"),
    [
        ("r:v3.6.126", [10443, 10444]),
        ("r:4.9@sha256:abc", [10443, 10444]),
        ("r:4.10", []),
        ("host:3.1/r", []),
        ("r:1.0", []),
    ],
)
def test_old_images_hold_two_hidden_ports(image, hidden):
    assert [c.port for c in workload(image=image).claims if not c.declared] == hidden


SIDECAR = {"name": "exporter", "image": "x", "ports": [{"containerPort": 1936}]}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"stats_port": 80}, ["port 80", "HAProxy (HTTP", "the controller (metrics"]),
        ({"stats_port": 0, "ports": [1936, 443]}, ["port 1936", "HTTP", "a stats port of 0"]),
        ({"image": OLD_IMAGE, "ports": [80, 10443]}, ["port 10443", "HTTPS", "NO_SNI_PORT"]),
        ({"edits": [set_variable("ROUTER_SERVICE_HTTPS_PORT", 80)]}, ["(HTTP,", "(HTTPS,"]),
        (
            {"edits": [{**put("spec.template.spec.containers", SIDECAR), "action": "append"}]},
            ["port 1936", "the controller", "container exporter"],
        ),
    ],
)
def test_a_conflict_in_the_pod_names_both_sides(options, words):
    with pytest.raises(InputError) as refusal:
        workload(**options)
    assert [word for word in words if word not in str(refusal.value)] == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ports": [80, 483233]}, r"ports\[1\].*8053:53, quote it"),
        ({"ports": ["80:8080"]}, "Write 8080:8080, or set host_network to false"),
        ({"ports": ["http"]}, r"ports\[0\]: 'http' is not a port"),
        ({"ports": ["0"]}, "not a port"),
        ({"ports": ["80:70000"]}, "not a port"),
        ({"ports": [True]}, "not a port"),
        ({"ports": [80, "80:80"]}, r"ports\[1\]: port 80 is already used by ports\[0\]"),
        ({"ports": ["80:81", "443:81"], "host_network": False}, "port 81 is already used"),
        ({"stats_port": -1}, "stats_port"),
        ({"env": {"ROUTER_SERVICE_HTTP_PORT": "web"}}, "ROUTER_SERVICE_HTTP_PORT: 'web'"),
        ({"env": {"ROUTER_LISTEN_ADDR": "1936"}}, "an address and a port"),
        ({"env": {"ROUTER_METRICS_TYPE": "prometheus"}}, "ROUTER_METRICS_TYPE"),
    ],
)
def test_bad_ports_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        workload(**options)


def test_udp_and_tcp_may_share_a_number():
    assert len(router(ports=[80, 443, "443/UDP"]).ports) == 3

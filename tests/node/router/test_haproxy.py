"""Routers with real HAProxy in real pods."""

import base64
import re
import time
from pathlib import Path

import pytest
from cryptography import x509

from support.collection import fails, succeeds
from support.router import certificate, put
from support.traffic import HOST, PAGE, losing_no_request, pod_names, publish_a_site
from support.waiting import eventually

HEADERS = {"Host": HOST}
ARGUMENTS = "spec.template.spec.containers[0].args"


@pytest.fixture(scope="module")
def image(node):
    context, base = Path(__file__).parent / "stand_in", node.images.debian()
    return node.images.build_folder(
        "localhost/router:4.20", context, f"--build-arg=BASE_IMAGE={base}"
    )


@pytest.fixture(scope="module")
def faulty_image(node, image):
    return node.images.build("localhost/router:v3.6.124", f"FROM {image}\nENV OLD_TEMPLATE=1\n")


@pytest.fixture
def options(cluster, namespace, image):
    yield {"namespace": namespace, "image": image}
    succeeds("router", cluster, namespace=namespace, state="absent")  # returns once ports are free


def publish_a_route(cluster, namespace):
    spec = {"host": HOST, "to": {"name": "web"}}
    publish_a_site(cluster, namespace, "route.openshift.io/v1", "Route", spec)


def test_a_router_serves_through_its_host_ports(node, cluster, namespace, options):
    options |= {"domain": "apps.example.test", "verify": True}
    result = succeeds("router", cluster, **options)
    assert [each["status"] for each in result["verified"]] == [200]

    publish_a_route(cluster, namespace)
    eventually(lambda: node.request(80, headers=HEADERS).text == PAGE)
    assert node.request(80, headers={"Host": "other.example.test"}).status == 503
    secure = node.request(443, headers=HEADERS, tls=True)
    assert secure.text == PAGE
    subject = x509.load_der_x509_certificate(secure.certificate).subject
    assert subject.rfc4514_string() == "CN=*.apps.example.test"

    login = cluster.get("v1", "Secret", "router-stats", namespace)["data"]
    pair = b":".join(base64.b64decode(login[key]) for key in ("username", "password"))
    authorized = {"Authorization": f"Basic {base64.b64encode(pair).decode()}"}
    assert node.request(1936, "/metrics").status == 401
    assert node.request(1936, "/metrics", headers=authorized).status == 200

    url = f"http://127.0.0.1:{node.forward(80)}"
    assert not succeeds("router", cluster, **options, verify_url=url)["changed"]
    refusal = fails("router", cluster, **options, name="second")["msg"]
    assert f"node {node.name}: port 80 is needed both by" in refusal

    not_the_router = f"http://127.0.0.1:{node.forward(81)}"
    failure = fails("router", cluster, **options, verify_url=not_the_router, grace=0)
    assert "ready but does not serve" in failure["msg"]


def test_two_processes_on_1936_fail_early_with_the_cause(cluster, options, faulty_image):
    result = fails("router", cluster, **options | {"image": faulty_image}, grace=3)

    (diagnosis,) = result["diagnoses"]
    assert (diagnosis["cause"], diagnosis["port"]) == ("bind_failure", 1936)
    assert re.search(r"\[ALERT\].*cannot bind socket.*\[0\.0\.0\.0:1936\]", result["msg"])
    assert "Remedy: Another process holds port 1936" in result["msg"]
    assert result["rolled_back"] is False  # there was nothing to go back to


def test_bad_updates_cost_a_lone_pod_no_request_and_are_rolled_back_if_not_tried(
    node, cluster, namespace, options
):
    succeeds("router", cluster, **options)
    publish_a_route(cluster, namespace)
    pods = pod_names(cluster, namespace)
    bad_curve = {"env_": {"ROUTER_CURVES": "X2519"}, "grace": 3}

    with losing_no_request(node):
        for change, words in [
            ({"env_": {"ROUTER_CIPHERS": "ECDHE-RSA-AES128-GCM-SHA265"}}, "selects no cipher"),
            ({"certificate": certificate(bits=1024)}, "too weak: 1024 bits"),
            ({"image": "localhost/Router:4.20"}, "InvalidImageName"),
            ({"edits": [put(ARGUMENTS, ["--no-such"])]}, "refuses the argument --no-such: "),
            (bad_curve, r"refuses ROUTER_CURVES: \[ALERT\].*SSL curves list to 'X2519'"),
        ]:
            started = time.monotonic()
            result = fails("router", cluster, **options | change)
            assert time.monotonic() - started < 60
            assert re.search(words, result["msg"])
            assert not result["changed"]
    assert pod_names(cluster, namespace) == pods

    result = fails("router", cluster, **options | bad_curve, trial=False)
    assert result["diagnoses"][0]["setting"] == "ROUTER_CURVES"
    assert result["rolled_back"] is True, result["msg"]
    assert node.request(80, headers=HEADERS).text == PAGE
    assert not succeeds("router", cluster, **options)["changed"]


def test_a_good_update_without_host_ports_loses_no_request(node, cluster, namespace, options):
    options |= {"host_network": False}
    succeeds("router", cluster, **options, env_={"ROUTER_GRACEFUL_SHUTDOWN_DELAY": "6s"})
    publish_a_route(cluster, namespace)
    old = pod_names(cluster, namespace)
    address = cluster.get("v1", "Service", "router", namespace)["spec"]["clusterIP"]

    with losing_no_request(node, address):
        assert succeeds("router", cluster, **options)["trial"]["judged_by"] == "request"
        eventually(lambda: not old & pod_names(cluster, namespace))

    tried = succeeds("router", cluster, **options, namespace_labels="team=a")["trial"]
    assert tried["judged_by"] == "log"
    assert "namespace_labels does not select" in tried["reason"]

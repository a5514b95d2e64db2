"""Routers with real HAProxy in real pods."""

import base64
import re
import time
from pathlib import Path

import pytest
from cryptography import x509

from support.collection import fails, succeeds
from support.node import BUSYBOX
from support.waiting import eventually

HOST = {"Host": "web.apps.example.test"}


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


def publish_a_site(cluster, namespace):
    header = {"name": "web", "labels": {"app": "web"}}
    command = ["sh", "-c", "echo hello >/tmp/index.html; exec httpd -f -p 8000 -h /tmp"]
    for api_version, kind, spec in [
        ("v1", "Pod", {"containers": [{"name": "web", "image": BUSYBOX, "command": command}]}),
        ("v1", "Service", {"selector": header["labels"], "ports": [{"name": "w", "port": 8000}]}),
        ("route.openshift.io/v1", "Route", {"host": HOST["Host"], "to": {"name": "web"}}),
    ]:
        manifest = {"apiVersion": api_version, "kind": kind, "metadata": header, "spec": spec}
        cluster.apply(manifest, namespace)


def test_a_router_serves_through_its_host_ports(node, cluster, namespace, options):
    options |= {"domain": "apps.example.test", "verify": True}
    result = succeeds("router", cluster, **options)
    assert [each["status"] for each in result["verified"]] == [200]

    publish_a_site(cluster, namespace)
    eventually(lambda: node.request(80, headers=HOST).text == "hello\n")
    assert node.request(80, headers={"Host": "other.example.test"}).status == 503
    secure = node.request(443, headers=HOST, tls=True)
    assert secure.text == "hello\n"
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


def test_two_processes_on_1936_fail_within_a_minute_with_the_cause(cluster, options, faulty_image):
    started = time.monotonic()
    result = fails("router", cluster, **options | {"image": faulty_image}, timeout=600)

    assert time.monotonic() - started < 60
    (diagnosis,) = result["diagnoses"]
    assert (diagnosis["cause"], diagnosis["port"]) == ("bind_failure", 1936)
    assert re.search(r"\[ALERT\].*cannot bind socket.*\[0\.0\.0\.0:1936\]", result["msg"])
    assert "Remedy: Another process holds port 1936" in result["msg"]
    assert result["rolled_back"] is False  # there was nothing to go back to


def test_a_bad_update_is_rolled_back_and_traffic_flows_again(
    node, cluster, namespace, options, faulty_image
):
    succeeds("router", cluster, **options)
    publish_a_site(cluster, namespace)
    eventually(lambda: node.request(80, headers=HOST).text == "hello\n")

    result = fails("router", cluster, **options | {"image": faulty_image}, grace=5)

    assert result["diagnoses"][0]["cause"] == "bind_failure"
    assert result["rolled_back"] is True, result["msg"]
    assert node.request(80, headers=HOST).text == "hello\n"
    assert not succeeds("router", cluster, **options)["changed"]

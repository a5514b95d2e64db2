"""The real Traefik in real pods, for Ingress and Gateway API."""

import shutil
import time
from pathlib import Path

import pytest
from cryptography import x509

from support.collection import fails, succeeds
from support.router import certificate, gateway_crds, put
from support.traffic import HOST, PAGE, losing_no_request, pod_names, publish_a_site
from support.waiting import eventually
from trimtab.tools.sandbox import binaries

GATEWAY_API = "gateway.networking.k8s.io/v1"
GATEWAY_HOST = "gateway.apps.example.test"
PATH = {
    "path": "/",
    "pathType": "Prefix",
    "backend": {"service": {"name": "web", "port": {"number": 8000}}},
}


def stopping_after(seconds):
    delay = "--entrypoints.{}.transport.lifecycle.requestacceptgracetimeout={}s"
    return [delay.format(name, seconds) for name in ("web", "websecure", "traefik")]


@pytest.fixture(scope="module")
def image(node, tmp_path_factory):
    context = tmp_path_factory.mktemp("traefik")
    shutil.copy(binaries.install("traefik-3.7", ["traefik 3.7.*"]) / "traefik", context)
    recipe = ["FROM scratch", "COPY traefik /", 'ENTRYPOINT ["/traefik"]']
    for loader in Path("/").glob("lib*/ld-linux*"):  # The program needs nothing else.
        shutil.copy(loader, context)
        recipe.append(f"COPY {loader.name} {loader}")
    (context / "Containerfile").write_text("\n".join(recipe))
    yield node.images.build_folder("localhost/traefik:v3.7", context)
    shutil.rmtree(context)


@pytest.fixture
def options(cluster, namespace, image):
    yield {"type": "traefik", "name": "edge", "namespace": namespace, "image": image}
    succeeds("router", cluster, name="edge", namespace=namespace, state="absent")


def publish_an_ingress(cluster, namespace):
    spec = {"ingressClassName": "edge", "rules": [{"host": HOST, "http": {"paths": [PATH]}}]}
    publish_a_site(cluster, namespace, "networking.k8s.io/v1", "Ingress", spec)


def subject_served(node, **where):
    served = node.request(443, headers={"Host": HOST}, tls=True, **where).certificate
    return x509.load_der_x509_certificate(served).subject.rfc4514_string()


def test_a_lone_pod_on_host_ports_loses_nothing_to_bad_updates(node, cluster, namespace, options):
    options |= {"domain": "apps.example.test", "verify": True, "args": stopping_after(0)}
    assert [each["status"] for each in succeeds("router", cluster, **options)["verified"]] == [200]
    publish_an_ingress(cluster, namespace)
    pods = pod_names(cluster, namespace)

    with losing_no_request(node):
        assert subject_served(node) == "CN=*.apps.example.test"
        assert "traefik_entrypoint_requests_total" in node.request(1936, "/metrics").text
        assert node.request(80, headers={"Host": "other.example.test"}).status == 404
        for change, words in [
            ({"certificate": certificate(bits=1024)}, "too weak: 1024 bits"),
            ({"edits": [put("spec.template.spec.containers[0].image", "A/B")]}, "InvalidImageName"),
            ({"args": ["--log.levle=INFO"]}, "refuses the argument --log.levle: "),
            # With this one it stays up and ready.
            ({"args": ["--log.level=LOUD"], "grace": 2}, "refuses the argument --log.level: "),
        ]:
            started = time.monotonic()
            result = fails("router", cluster, **options | change)
            assert time.monotonic() - started < 60
            assert words in result["msg"]
            assert not result["changed"]

        renewed = succeeds("router", cluster, **options, certificate=certificate("renewed"))
        assert renewed["trial"]["judged_by"] == "request"
        # Any change to a pod makes the kubelet refresh its volumes, which saves a minute.
        cluster.kubectl("annotate", "pods", *pods, "refresh=now", "--namespace", namespace)
        eventually(lambda: subject_served(node) == "CN=renewed")
    assert pod_names(cluster, namespace) == pods


def test_a_good_update_loses_no_request_for_an_ingress_or_a_gateway(
    node, cluster, namespace, options
):
    home = f"{namespace}-edge"  # The module makes it, with the level that it needs.
    options |= {"namespace": home, "host_network": False, "gateway_api": True}
    options |= {"args": stopping_after(6)}
    for crd in gateway_crds():
        cluster.apply(crd)
    cluster.kubectl("wait", "crd", "--all", "--for=condition=Established")
    try:
        succeeds("router", cluster, **options)
        level = cluster.get("v1", "Namespace", home)["metadata"]["labels"]
        assert level["pod-security.kubernetes.io/enforce"] == "restricted"
        publish_an_ingress(cluster, namespace)
        parent = {"group": "gateway.networking.k8s.io", "kind": "Gateway", "namespace": home}
        backend = {"group": "", "kind": "Service", "name": "web", "port": 8000, "weight": 1}
        rule = {"matches": [{"path": {"type": "PathPrefix", "value": "/"}}]}
        spec = {
            "parentRefs": [parent | {"name": "edge"}],
            "hostnames": [GATEWAY_HOST],
            "rules": [rule | {"backendRefs": [backend]}],
        }
        route = {"apiVersion": GATEWAY_API, "kind": "HTTPRoute", "metadata": {"name": "web"}}
        cluster.apply(route | {"spec": spec}, namespace)
        address = cluster.get("v1", "Service", "edge", home)["spec"]["clusterIP"]
        old = pod_names(cluster, home)

        with losing_no_request(node, address, (HOST, GATEWAY_HOST)):
            result = succeeds("router", cluster, **options, env_={"REVISION": 2})
            eventually(lambda: not old & pod_names(cluster, home))
        assert result["trial"]["judged_by"] == "request"
        assert node.request(80, headers={"Host": GATEWAY_HOST}, address=address).text == PAGE
        assert not succeeds("router", cluster, **options, env_={"REVISION": 2})["changed"]
    finally:
        succeeds("router", cluster, name="edge", namespace=home, state="absent", wait=False)
    assert cluster.list(GATEWAY_API, "GatewayClass") == []

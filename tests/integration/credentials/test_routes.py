"""The way to the server: certificates, proxies, paths and plain HTTP."""

import ipaddress
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from support import halves
from support.gateway import Gateway
from support.halves import FAILURES, whoami, write_kubeconfig
from trimtab.system.certificates import KeyPair

pytestmark = pytest.mark.core  # for the newest environment's Python, and the oldest's urllib3


def bare_certificate(name, issuer=None, *, signs=False):
    """Make a certificate with no key identifiers or usage, as older cluster installers did."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    host = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(
        issuer.certificate.subject if issuer else subject,
        subject,
        key.public_key(),
        1,
        now - timedelta(1),
        now + timedelta(1),
    ).add_extension(x509.BasicConstraints(True, None) if signs else host, critical=False)
    return KeyPair(builder.sign(issuer.key if issuer else key, hashes.SHA256()), key)


def test_the_certificates_that_kubectl_accepts(half, cluster, account, tmp_path):
    root = bare_certificate("root", signs=True)
    intermediate = bare_certificate("intermediate", root, signs=True)
    leaf = bare_certificate("api", intermediate)
    with Gateway(cluster, leaf.server_context()) as gateway:

        def trusting(pair, **more):
            fields = {"server": gateway.url, "certificate-authority": pair.write(tmp_path, "ca")[0]}
            return write_kubeconfig(tmp_path / "config", fields | more, {"token": account[1]})

        for trusted in (intermediate, leaf):
            with half(trusting(trusted)) as request:
                assert whoami(request)["username"] == account[0]
            assert cluster.kubectl("--kubeconfig", tmp_path / "config", "get", "--raw", "/api")
        for trusted, more in [
            (bare_certificate("intermediate", signs=True), {}),
            (intermediate, {"tls-server-name": "api"}),  # its common name only
        ]:
            with (
                half(trusting(trusted, **more)) as request,
                pytest.raises(FAILURES, match="CERTIFICATE_VERIFY_FAILED"),
            ):
                whoami(request)


@pytest.mark.parametrize("scheme", ["http://", ""])
def test_no_credential_of_a_kubeconfig_travels_in_the_clear(half, cluster, tmp_path, scheme):
    with Gateway(cluster) as gateway:
        fields = {"server": gateway.url.replace("http://", scheme)}
        user = {"token": "secret", "as": "visitor"}
        gateway.interfere = lambda _seen: (200, {})
        with half(write_kubeconfig(tmp_path / "config", fields, user)) as request:
            request("GET", "/version")
        cluster.kubectl("--kubeconfig", tmp_path / "config", "get", "--raw", "/version")
    sent = [(s.headers["Authorization"], s.headers["Impersonate-User"]) for s in gateway.seen]
    assert sent == [(None, "visitor")] * 2


def test_nor_does_it_when_the_host_is_overridden(cluster, direct, tmp_path):
    environment = write_kubeconfig(tmp_path / "config", direct, {"token": "secret"})
    with Gateway(cluster) as gateway:
        with halves.collection(environment, host=gateway.url) as request:
            request("GET", "/version")
        with (
            pytest.raises(FAILURES, match="must be https"),
            halves.runner(environment, endpoints=[gateway.url]),
        ):
            pass
    assert [seen.headers["Authorization"] for seen in gateway.seen] == [None]


@pytest.mark.parametrize("place", ["user", "url"])
def test_a_password_a_path_and_no_compression(half, cluster, gateway, tmp_path, place):
    gateway.prefix, gateway.interfere = "/k8s/clusters/c-1", lambda _seen: (200, {})
    server, user = f"{gateway.url}{gateway.prefix}/", {"username": "zoë", "password": "p:w"}
    if place == "url":  # as in the kubeconfig that ansible-operator gives its runs
        server = server.replace("://", "://other:p%40w@")
    fields = gateway.fields | {"server": server, "disable-compression": True}
    with half(write_kubeconfig(tmp_path / "config", fields, user)) as request:
        request("POST", halves.REVIEW, {})
    cluster.kubectl("--kubeconfig", tmp_path / "config", "auth", "whoami", check=False)
    ours, kubectls = gateway.seen[:2]
    assert ours.path.partition("?")[0] == kubectls.path
    assert ours.headers["Authorization"] == kubectls.headers["Authorization"]
    assert ours.headers["Accept-Encoding"] == "identity"


@pytest.mark.parametrize("named_by", ["proxy-url", "HTTPS_PROXY"])
def test_a_proxy_is_used(half, cluster, direct, account, tmp_path, named_by):
    with Gateway(cluster) as proxy:
        url = proxy.url.replace("://", "://name:p%40w@")
        fields = direct | {"server": "https://api.invalid:6443", "tls-server-name": "localhost"}
        variables = {"NO_PROXY": "invalid", "no_proxy": "", "HTTPS_PROXY": ""}
        if named_by == "proxy-url":
            fields["proxy-url"] = url
        else:
            variables |= {"HTTPS_PROXY": url, "NO_PROXY": "invalid:443"}
        environment = write_kubeconfig(tmp_path / "config", fields, {"token": account[1]})
        with half(environment | variables) as request:
            assert whoami(request)["username"] == account[0]
    [seen] = proxy.seen
    assert (seen.path, seen.headers["Proxy-Authorization"]) == (
        "api.invalid:6443",
        "Basic bmFtZTpwQHc=",
    )


def test_the_runner_refuses_a_socks_proxy_by_name(direct, tmp_path):
    fields = direct | {"proxy-url": "socks5://127.0.0.1:1"}
    environment = write_kubeconfig(tmp_path / "config", fields, {"token": "t"})
    with (
        pytest.raises(FAILURES, match="SOCKS proxy, and the proxy-url"),
        halves.runner(environment),
    ):
        pass

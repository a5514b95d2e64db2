"""Credentials that change under a running client, and CAs that strict checks reject."""

import asyncio
import json
import ssl
import sys
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from support.cluster import Cluster
from support.waiting import eventually
from trimtab import TrimtabError
from trimtab.kube import credentials
from trimtab.kube.client import Client
from trimtab.kube.credentials import Credentials
from trimtab.kube.errors import UnreachableError
from trimtab.system import listeners
from trimtab.system.certificates import KeyPair, new_authority

PLUGIN = """
import json, sys
head = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential"}
print(json.dumps(head | {"status": {"token": open(sys.argv[1]).read()}}))
"""


def plugin(*arguments):
    version = "client.authentication.k8s.io/v1"
    return {"exec": {"apiVersion": version, "command": sys.executable, "args": ["-c", *arguments]}}


@asynccontextmanager
async def connect(kubeconfig):
    client = Client(await Credentials.load({"KUBECONFIG": str(kubeconfig)}))
    try:
        yield client
    finally:
        await client.close()


async def whoami(client):
    review = await client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    return review["status"]["userInfo"]["username"].rpartition(":")[2]


@pytest.mark.parametrize("source", ["tokenFile", "exec"])
async def test_a_revoked_token_is_replaced(cluster, namespace, tmp_path, source):
    old, new = (cluster.new_account(namespace) for _ in range(2))
    (token := tmp_path / "token").write_text(cluster.token(old))
    user = {"tokenFile": "token"} if source == "tokenFile" else plugin(PLUGIN, str(token))
    same_token = cluster.write_kubeconfig(tmp_path / "old", {"token": token.read_text()})
    as_old = Cluster(same_token, cluster.kubectl_path)
    async with connect(cluster.write_kubeconfig(tmp_path / "config", user)) as client:
        assert await whoami(client) == old["metadata"]["name"]
        token.write_text(cluster.token(new))
        cluster.delete(old)
        await asyncio.to_thread(
            eventually, lambda: not as_old.kubectl("api-versions", check=False), interval=1
        )
        assert await whoami(client) == new["metadata"]["name"]


async def test_a_plugin_that_fails_or_hangs_is_named(cluster, tmp_path, monkeypatch):
    def load(user):
        return Credentials.load({"KUBECONFIG": str(cluster.write_kubeconfig(tmp_path / "c", user))})

    failing = plugin("raise SystemExit('please log in')")
    with pytest.raises(TrimtabError, match="please log in"):
        await load(failing)
    monkeypatch.setattr(credentials, "_LOAD_TIMEOUT", 2)
    with pytest.raises(TrimtabError, match="took over 2 s"):
        await load(plugin("import signal; signal.pause()"))


def bare_certificate(name, issuer=None):
    """Make a certificate with no key identifiers, as older cluster installers did."""
    key, subject = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string(f"CN={name}"),
    )
    now = datetime.now(UTC)
    extension = (
        x509.SubjectAlternativeName([x509.DNSName(name)])
        if issuer
        else x509.BasicConstraints(True, None)
    )
    builder = x509.CertificateBuilder(
        issuer.certificate.subject if issuer else subject,
        subject,
        key.public_key(),
        1,
        now - timedelta(1),
        now + timedelta(1),
    ).add_extension(extension, critical=False)
    return KeyPair(builder.sign(issuer.key if issuer else key, hashes.SHA256()), key)


@pytest.mark.core  # for the newest environment's Python, whose default checks are strict
async def test_a_ca_without_key_identifiers_is_verified(tmp_path):
    authority, app = bare_certificate("old-ca"), web.Application()
    sock = listeners.bind("127.0.0.1:0", "test")
    server = await listeners.serve(app, sock, bare_certificate("api", authority).server_context())

    async def reach(trusted):
        cluster = {
            "server": f"https://127.0.0.1:{sock.getsockname()[1]}",
            "tls-server-name": "api",
            "certificate-authority": str(trusted.write(tmp_path, "ca")[0]),
        }
        config = {
            "current-context": "c",
            "clusters": [{"name": "c", "cluster": cluster}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        }
        (tmp_path / "config").write_text(json.dumps(config))
        async with connect(tmp_path / "config") as client:
            assert client.credentials.access.tls.verify_mode == ssl.CERT_REQUIRED
            return await client.find("/nothing")

    try:
        assert await reach(authority) is None
        with pytest.raises(UnreachableError, match="CERTIFICATE_VERIFY_FAILED"):
            await reach(new_authority("another"))
    finally:
        await server.close()

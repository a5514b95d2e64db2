import pytest

from support import halves
from support.gateway import Gateway
from trimtab.system.certificates import issue, new_authority


@pytest.fixture(params=[halves.collection, halves.runner], ids=["collection", "runner"])
def half(request):
    return request.param


@pytest.fixture(scope="module")
def account(cluster):
    """A service account's user name, and its token."""
    account = cluster.new_account(namespace := cluster.new_namespace())
    name = f"system:serviceaccount:{namespace}:{account['metadata']['name']}"
    return name, cluster.token(account)


@pytest.fixture
def direct(cluster):
    """The fields of a kubeconfig's cluster that lead straight to the API server."""
    return {
        "server": cluster.server,
        "certificate-authority": cluster.kubeconfig.with_name("ca.crt"),
    }


@pytest.fixture
def gateway(cluster, tmp_path):
    """A gateway with TLS. Its `fields` lead to it."""
    authority = new_authority("gateway")
    with Gateway(cluster, issue(authority, "g", hosts=["127.0.0.1"]).server_context()) as gateway:
        trusted = authority.write(tmp_path, "gateway-ca")[0]
        gateway.fields = {"server": gateway.url, "certificate-authority": trusted}
        yield gateway

"""What kubeconfigs, overrides and proxy variables mean, where no server is needed to tell."""

import pytest

from ansible_collections.trimtab.k8s.plugins.module_utils._credentials import proxies
from ansible_collections.trimtab.k8s.plugins.module_utils._credentials.loading import Choice, load
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.errors import InputError
from support.halves import write_kubeconfig


def config(cluster=(), user=(), **context):
    return {
        "current-context": "c",
        "clusters": [{"name": "c", "cluster": {"server": "https://one", **dict(cluster)}}],
        "users": [{"name": "u", "user": {"token": "secret", **dict(user)}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u", **context}}],
    }


def access(kubeconfig, **choice):
    return load(Choice(kubeconfig=kubeconfig, **choice), {}).renew()


@pytest.mark.parametrize(
    ("kubeconfig", "cause"),
    [
        (config(user={"token": 12345}), r"users\[0\].user.token must be text"),
        (config(user={"token": "secret\nsecret"}), "the token holds a line break"),
        (config(user={"as-groups": "admins"}), "as-groups must be a list"),
        (config(user={"as-groups": ["admins"]}), "as-groups is set, but no user"),
        (config({"insecure-skip-tls-verify": "false"}), "must be true or false"),
        (config({"certificate-authority-data": "-----BEGIN"}), "authority-data is not base64"),
        (config({"certificate-authority-data": "c2VjcmV0"}), "holds no certificate"),
        (config({"proxy-url": "ftp://name:secret@proxy"}), "proxy-url is not an http"),
        (config({"server": "https://name:secret@one:port"}), "one:port is no http or https URL"),
        (config({"server": None}), "has no server"),
        (config() | {"kind": "Secret"}, "kind is Secret"),
        (config() | {"current-context": "d"}, r"no context d \(there is: c\)"),
        (config() | {"current-context": ""}, "no current-context"),
        ("users:\n- token: secret\n", "must be a path or a dictionary"),
    ],
)
def test_a_refusal_names_the_field_and_quotes_no_secret(kubeconfig, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        access(kubeconfig)
    assert "secret" not in str(refusal.value)


def test_the_contexts_namespace_is_told():
    assert (access(config(namespace="shop")).namespace, access(config()).namespace) == ("shop", "")


def test_a_files_name_may_hold_a_colon_or_start_at_home(tmp_path):
    write_kubeconfig(tmp_path / "arn:aws:eks", {"server": "https://one/a/?b"}, {"token": "t"})
    profile = load(Choice(kubeconfig="~/arn:aws:eks"), {"HOME": str(tmp_path)})
    assert profile.renew().server == "https://one/a"


def test_overrides_displace_what_they_contradict():
    base = config({"tls-server-name": "n", "certificate-authority-data": "c2VjcmV0"}, {"as": "a"})
    moved = access(base, cluster={"server": "https://two", "insecure-skip-tls-verify": True})
    assert (moved.server, moved.server_name, moved.verify) == ("https://two", "", False)
    assert moved.headers == (("Authorization", "Bearer secret"), ("Impersonate-User", "a"))
    rotating = config(user={"tokenFile": __file__})
    assert access(rotating, user={"token": "own"}).authorization == "Bearer own"
    own = {"username": "a", "password": "b"}
    assert access(rotating, user=own).authorization == "Basic YTpi"
    assert access(config({"insecure-skip-tls-verify": True})).verify is False
    strict = {"insecure-skip-tls-verify": False}
    assert access(config({"insecure-skip-tls-verify": True}), cluster=strict).verify is True


@pytest.mark.parametrize(
    ("no_proxy", "host", "is_direct"),
    [
        ("", "api.example.com", False),
        ("", "localhost:6443", True),
        ("", "127.0.0.2", True),
        ("", "[::1]:6443", True),
        ("*", "api.example.com", True),
        ("other, Example.com", "api.example.com", True),
        ("example.com", "example.com", True),
        ("example.com", "badexample.com", False),
        (".example.com", "example.com", False),
        ("*.example.com", "api.example.com", True),
        ("example.com:443", "example.com", True),
        ("example.com:443", "example.com:6443", False),
        ("10.96.0.0/12", "10.100.0.1", True),
        ("10.96.0.0/12", "10.1.0.1", False),
        ("0.1", "10.0.0.1", False),
        ("fd00::/8", "[fd00::1]:6443", True),
        ("[fd00::1]:6443", "[fd00::1]:6443", True),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(no_proxy, host, is_direct):
    environment = {"https_proxy": "proxy:3128", "HTTP_PROXY": "other", "no_proxy": no_proxy}
    chosen = proxies.choose("", "", environment).for_url(f"https://{host}")
    assert chosen == (None if is_direct else "http://proxy:3128")

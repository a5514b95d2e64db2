"""The ways in which kubernetes.core's users name a cluster."""

import json
import socket
import threading

import pytest
import yaml

from support.collection import fails, succeeds
from support.collection_objects import config_map
from support.waiting import eventually

pytestmark = pytest.mark.core


def test_a_kubeconfig_may_be_an_option_a_dictionary_or_a_variable(cluster, namespace):
    content = yaml.safe_load(cluster.kubeconfig.read_text())
    for number, way in enumerate(
        [
            {"kubeconfig": cluster.kubeconfig},
            {"kubeconfig": content, "context": content["current-context"]},
            {"env": {"KUBECONFIG": str(cluster.kubeconfig), "K8S_AUTH_VERIFY_SSL": ""}},
            {"env": {"K8S_AUTH_KUBECONFIG": str(cluster.kubeconfig)}},
        ]
    ):
        result = succeeds("resources", definition=config_map(f"m{number}", namespace), **way)
        assert result["changed"]
        assert all(
            value not in json.dumps(result) for value in content["users"][0]["user"].values()
        )


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_a_token_has_its_own_rights_and_needs_no_more_than_get_create_and_patch(cluster, namespace):
    account = cluster.new_account(namespace)
    env = {"K8S_AUTH_HOST": cluster.server, "K8S_AUTH_API_KEY": cluster.token(account)}
    maps = [config_map(f"map-{number}", namespace) for number in range(12)]
    assert "CERTIFICATE_VERIFY_FAILED" in fails("resources", definition=maps, env=env)["msg"]
    env["K8S_AUTH_VERIFY_SSL"] = "false"
    assert "cannot get resource" in fails("resources", definition=maps, env=env)["msg"]
    rule = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "create", "patch"]}
    cluster.grant(account, [rule], namespace)
    assert eventually(lambda: succeeds("resources", definition=maps, env=env))["changed"]
    refused = fails("resources", definition=maps, env=env, api_key="wrong")
    assert "did not accept the credentials" in refused["msg"]


def test_impersonation_sends_every_group(cluster, namespace):
    options = {"definition": config_map("map", namespace), "impersonate_user": "visitor"}
    groups = ["system:authenticated", "system:masters"]
    denied = fails("resources", cluster, impersonate_groups=groups[:1], **options)
    assert 'User "visitor" cannot' in denied["msg"]
    env = {"K8S_AUTH_IMPERSONATE_GROUPS": ",".join(groups)}
    assert succeeds("resources", cluster, env=env, **options)["changed"]


def test_a_cluster_that_cannot_be_used_is_named(cluster, tmp_path, closed_port):
    options = {"definition": config_map("map", "default")}
    missing = fails("resources", kubeconfig=tmp_path / "missing", **options)
    assert f"Cannot use the kubeconfig {tmp_path}/missing" in missing["msg"]
    assert "other" in fails("resources", cluster, context="other", **options)["msg"]
    closed = fails("resources", cluster, host=f"https://127.0.0.1:{closed_port}", **options)
    assert f"Cannot reach the API server at https://127.0.0.1:{closed_port}" in closed["msg"]


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *((name, "") for name in ("kubeconfig", "context", "host", "api_key", "impersonate_user")),
        ("kubeconfig", {}),
        ("client_cert", ""),
        ("api_key", "\n"),
    ],
)
def test_an_empty_option_does_not_select_the_default_cluster(cluster, namespace, option, value):
    result = fails("resources", cluster, definition=config_map("m", namespace), **{option: value})
    assert f"The option {option} is empty" in result["msg"].replace("********", "")
    assert cluster.get("v1", "ConfigMap", "m", namespace) is None


@pytest.mark.parametrize("is_proxied", [False, True])
def test_a_path_in_the_host_and_a_proxy_are_used(closed_port, is_proxied):
    lines = []

    def refuse_one(listener):
        with listener.accept()[0] as connection:
            lines.append(connection.recv(65536).decode().splitlines()[0])
            connection.sendall(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=refuse_one, args=(listener,), daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        target = f"http://127.0.0.1:{closed_port}" if is_proxied else ""
        route = {"proxy": url, "no_proxy": "example.com"} if is_proxied else {}
        options = {"host": f"{target or url}/clusters/a", "api_key": "token", **route}
        fails("info", api_version="v1", kind="Pod", **options)
    assert lines == [f"GET {target}/clusters/a/api/v1 HTTP/1.1"]

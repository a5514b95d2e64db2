"""What is the runner's own in credentials. `../credentials` has what both halves share."""

import asyncio
import sys
from contextlib import asynccontextmanager

import psutil
import pytest
import yaml

from support.cluster import Cluster, Refused
from support.gate import GATE_TASK, Gate
from support.halves import REVIEW
from support.operator import is_alive
from support.waiting import eventually
from trimtab.kube.client import Client
from trimtab.kube.credentials import Credentials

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
    review = await client.request("POST", REVIEW, {})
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


async def test_a_start_that_is_cancelled_leaves_no_plugin(cluster, tmp_path):
    waits = "import os, signal, sys; open(sys.argv[1], 'w').write(str(os.getpid())); signal.pause()"
    kubeconfig = cluster.write_kubeconfig(tmp_path / "c", plugin(waits, str(tmp_path / "pid")))
    loading = asyncio.create_task(Credentials.load({"KUBECONFIG": str(kubeconfig)}))
    (tmp_path / "pid").touch()
    process = psutil.Process(int(await asyncio.to_thread(eventually, (tmp_path / "pid").read_text)))
    loading.cancel()
    await asyncio.to_thread(eventually, lambda: not is_alive(process), timeout=30)


def test_a_run_has_the_identity_that_the_runner_impersonates_and_no_other(cluster, project):
    account, gate = cluster.new_account(project.namespace), Gate(project)
    cluster.grant(account, [{"apiGroups": [project.group], "resources": ["*"], "verbs": ["*"]}])
    name = f"system:serviceaccount:{project.namespace}:{account['metadata']['name']}"
    admin = yaml.safe_load(cluster.kubeconfig.read_text())["users"][0]["user"]
    project.watch(GATE_TASK)
    project.start(
        kubeconfig=cluster.write_kubeconfig(project.directory / "c", admin | {"as": name})
    )
    project.create(gate.spec)
    run = gate.wait()
    assert run.request("POST", REVIEW, {})["status"]["userInfo"]["username"] == name
    plain = run._headers
    for wish in (
        {"Impersonate-User": "admin"},
        {"impersonate-group": "system:masters"},
        {"Impersonate-Group": "system:masters", "Upgrade": "websocket", "Connection": "Upgrade"},
    ):
        run._headers = plain | wish
        with pytest.raises(Refused, match=f"403.*the runner impersonates {name}"):
            run.request("GET", "/api/v1/secrets")
    gate.open()


def test_a_token_that_is_revoked_during_a_run_is_replaced(cluster, project, tmp_path):
    (old, new), gate = (cluster.new_account(project.namespace) for _ in range(2)), Gate(project)
    for account in (old, new):
        cluster.grant(account, [{"apiGroups": [project.group], "resources": ["*"], "verbs": ["*"]}])
    (token := tmp_path / "token").write_text(cluster.token(old))
    same_token = cluster.write_kubeconfig(tmp_path / "old", {"token": token.read_text()})
    as_old = Cluster(same_token, cluster.kubectl_path)
    project.watch(GATE_TASK)
    kubeconfig = cluster.write_kubeconfig(tmp_path / "config", plugin(PLUGIN, str(token)))
    operator, thing = project.start(kubeconfig=kubeconfig), project.create(gate.spec)
    run = gate.wait()
    token.write_text(cluster.token(new))
    cluster.delete(old)
    eventually(lambda: not as_old.kubectl("api-versions", check=False), interval=1)
    user = run.request("POST", REVIEW, {})["status"]["userInfo"]["username"]
    assert user.endswith(new["metadata"]["name"])
    gate.open()
    operator.wait_success(thing)

import json
import os
import subprocess
import sys

import psutil
import pytest

from support.cluster import Cluster, Refused
from support.waiting import eventually


def trimtab_sandbox(*arguments, **environment):
    command = ["trimtab", "sandbox", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def processes_of(directory):
    launcher = psutil.Process(json.loads((directory / "trimtab-sandbox.json").read_text())["pid"])
    return [launcher, *launcher.children(recursive=True)]


def alive(processes):
    return [each for each in processes if each.is_running() and each.status() != "zombie"]


@pytest.mark.slow
def test_up_env_and_down_leave_nothing_behind(tmp_path):
    directory, own_kubeconfig = tmp_path / "a sandbox", tmp_path / "config"
    own_kubeconfig.write_text("not: [even, valid")
    started = trimtab_sandbox("up", "--directory", directory, KUBECONFIG=str(own_kubeconfig))
    try:
        assert started.returncode == 0, started.stderr
        processes = processes_of(directory)
        listeners = [
            connection.laddr.ip
            for process in processes
            for connection in process.net_connections()
            if connection.status == "LISTEN"
        ]
        assert set(listeners) == {"127.0.0.1"}

        assert trimtab_sandbox("up", "--directory", directory).returncode == 0
        assert processes_of(directory) == processes

        exports = trimtab_sandbox("env", "--directory", directory).stdout
        script = f"{exports}\nkubectl get serviceaccount default -o name"
        assert subprocess.check_output(["sh", "-c", script]) == b"serviceaccount/default\n"
    finally:
        assert trimtab_sandbox("down", "--directory", directory).returncode == 0
    assert len(processes) == 4
    assert not alive(processes)
    assert not directory.exists()
    assert own_kubeconfig.read_text() == "not: [even, valid"


@pytest.mark.slow
def test_daemons_die_with_a_killed_owner_and_down_takes_only_its_own_files(tmp_path):
    script = (
        "import pathlib, sys, time, trimtab.tools.sandbox as s\n"
        "with s.Sandbox(pathlib.Path(sys.argv[1])).running(): time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", script, tmp_path]) as owner:
        try:
            eventually((tmp_path / "kube-apiserver.log").exists)
            processes = processes_of(tmp_path)
        finally:
            owner.kill()
    eventually(lambda: not alive(processes))

    (tmp_path / "mine.key").write_text("precious")
    assert trimtab_sandbox("down", "--directory", tmp_path).returncode == 0
    assert [path.name for path in tmp_path.iterdir()] == ["mine.key"]


def test_a_folder_with_other_files_is_refused_and_kept(tmp_path):
    (tmp_path / "thesis.tex").write_text("precious")
    refused = trimtab_sandbox("up", "--directory", tmp_path)
    trimtab_sandbox("down", "--directory", tmp_path)
    assert refused.returncode == 1
    assert "holds other files" in refused.stderr
    assert (tmp_path / "thesis.tex").read_text() == "precious"


def test_env_without_a_sandbox_says_what_to_do(tmp_path):
    refused = trimtab_sandbox("env", "--directory", tmp_path)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "trimtab sandbox up" in refused.stderr


def test_rbac_is_enforced(cluster, namespace, tmp_path):
    kubeconfig = cluster.kubeconfig_for(cluster.new_account(namespace), tmp_path / "kubeconfig")
    with pytest.raises(Refused, match="403"):
        Cluster(kubeconfig, cluster.kubectl_path).list("v1", "Secret", namespace)


def test_only_who_may_delete_an_object_may_change_its_owners(cluster, namespace, tmp_path):
    account = cluster.new_account(namespace)
    rule = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["create", "patch"]}
    cluster.grant(account, [rule], namespace)
    user = Cluster(cluster.kubeconfig_for(account, tmp_path / "kubeconfig"), cluster.kubectl_path)
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
    made = eventually(lambda: user.apply(settings, namespace))
    owner = {"apiVersion": "v1", "kind": "ServiceAccount"}
    owner |= {key: account["metadata"][key] for key in ("name", "uid")}
    with pytest.raises(Refused, match="cannot set an ownerRef on a resource you can't delete"):
        user.patch(made, {"metadata": {"ownerReferences": [owner]}})

"""Runs of one set, as real processes, that meet each other or are killed."""

import json
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from ansible_collections.trimtab.k8s.plugins.module_utils._apply import lock, manager
from support.collection import fails, succeeds
from support.collection_objects import config_map, manifest, secret, service, workload
from support.waiting import eventually

MODULE = "ansible_collections.trimtab.k8s.plugins.modules.resources"
NEVER_READY = workload("stuck")


@pytest.fixture
def start(cluster, namespace, tmp_path):
    with ExitStack() as stack:

        def start(*definition, **options):
            options |= {"definition": definition, "namespace": namespace, "apply_set": "shop"}
            file = tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
            file.write_text(json.dumps({"ANSIBLE_MODULE_ARGS": options}))
            command = [sys.executable, "-m", MODULE, file]
            process = subprocess.Popen(command, env=cluster.env, stdout=subprocess.PIPE, text=True)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


def members(cluster, namespace):
    kinds = "configmaps,secrets,services,deployments,serviceaccounts"
    selector = "applyset.kubernetes.io/part-of"
    return set(cluster.kubectl("get", kinds, "-n", namespace, "-l", selector, "-oname").split())


def test_runs_at_once_leave_the_objects_of_one(cluster, namespace, start):
    kinds = [secret("a", k="v"), service("b"), manifest("v1", "ServiceAccount", "c")]
    runs = [
        start(each, *(config_map(f"m{n}-{i}") for i in range(10))) for n, each in enumerate(kinds)
    ]
    for run in runs:
        result = json.loads(run.communicate()[0])
        assert not result.get("failed"), result["msg"]
    left = members(cluster, namespace)
    assert len(left) == 11
    assert len({name.partition("-")[0] for name in left if name.startswith("configmap")}) == 1
    succeeds("resources", cluster, namespace=namespace, apply_set="shop", state="absent")
    assert members(cluster, namespace) == set()


def test_a_refusal_that_rests_on_an_outdated_record_is_tried_again(
    cluster, namespace, start, monkeypatch
):
    rivals, rehearse = [secret("rival", k="v")], manager.FieldManager.rehearse

    def rehearse_just_after_a_rival(self, manifest, live):
        if manifest.ref.name == "shop" and rivals:
            assert start(rivals.pop()).wait() == 0
        return rehearse(self, manifest, live)

    monkeypatch.setattr(manager.FieldManager, "rehearse", rehearse_just_after_a_rival)
    options = {"definition": config_map("ours"), "namespace": namespace, "apply_set": "shop"}
    succeeds("resources", cluster, **options)
    assert members(cluster, namespace) == {"configmap/ours"}


def test_a_living_run_is_waited_for_and_a_killed_one_is_not(cluster, namespace, start, monkeypatch):
    first = start(NEVER_READY, wait=True, grace=300)
    eventually(lambda: members(cluster, namespace))
    options = {"definition": config_map("next"), "namespace": namespace, "apply_set": "shop"}
    assert "Another run is changing" in fails("resources", cluster, timeout=1, **options)["msg"]
    assert succeeds("resources", cluster, check_mode=True, **options)["changed"]
    first.kill()
    monkeypatch.setattr(lock, "ABANDONED_SECONDS", 1)
    succeeds("resources", cluster, **options)
    assert members(cluster, namespace) == {"configmap/next"}

    record = cluster.get("v1", "ConfigMap", "shop", namespace)
    assert "trimtab/lock" not in record["metadata"]["annotations"]
    assert not succeeds("resources", cluster, **options)["changed"]
    assert cluster.refresh(record) == record


def test_a_run_that_was_frozen_does_not_prune_its_successors_objects(cluster, namespace, start):
    options = {"definition": config_map("old"), "namespace": namespace, "apply_set": "shop"}
    succeeds("resources", cluster, **options)
    gate = manifest("v1", "ConfigMap", "gate", namespace)
    wait_for = [{"kind": "ConfigMap", "field": "data.open", "value": "yes"}]
    frozen = start(gate, wait_for=wait_for)
    eventually(lambda: cluster.refresh(gate))
    frozen.send_signal(signal.SIGSTOP)
    succeeds("resources", cluster, **options | {"definition": [config_map("old"), gate]})
    cluster.patch(gate, {"data": {"open": "yes"}})
    frozen.send_signal(signal.SIGCONT)
    assert "Another run took over" in json.loads(frozen.communicate()[0])["msg"]
    assert members(cluster, namespace) == {"configmap/old", "configmap/gate"}

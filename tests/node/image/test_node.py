"""The node fixture's own promises."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil

from support.node import BUSYBOX, cgroups
from support.waiting import eventually

HOLD_A_NODE = """
import time
from support.node.node import Node
with Node.running() as node:
    print(node.directory, flush=True)
    time.sleep(600)
"""


def test_a_pod_answers_on_its_host_port(node, namespace):
    container = {
        "name": "web",
        "image": BUSYBOX,
        "command": ["sh", "-c", "echo hello >/tmp/index.html; exec httpd -f -p 8000 -h /tmp"],
        "ports": [{"containerPort": 8000, "hostPort": 18000}],
    }
    pod = {"metadata": {"name": "web"}, "spec": {"containers": [container]}}
    eventually(lambda: node.cluster.apply({"apiVersion": "v1", "kind": "Pod", **pod}, namespace))

    assert eventually(lambda: node.request(18000)).text == "hello\n"


def test_a_second_node_leaves_nothing_behind_when_its_owner_is_killed(node):
    with subprocess.Popen(
        [sys.executable, "-c", HOLD_A_NODE],
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])},
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as owner:
        try:
            directory = Path(owner.stdout.readline().strip())
            (keeper,) = psutil.Process(owner.pid).children()
            daemons = keeper.children(recursive=True)
            assert len(daemons) > 7
            groups = list(cgroups.ROOT.glob(f"**/trimtab-node-{keeper.pid}"))
            assert groups
        finally:
            os.killpg(owner.pid, signal.SIGKILL)

    eventually(lambda: not directory.exists())
    assert not [daemon for daemon in daemons if daemon.is_running()]
    assert not [group for group in groups if group.exists()]
    assert node.cluster.get("v1", "Node", node.name)

"""The commands' way into a pod, through the real API server and kubelet."""

import asyncio
import random

import pytest

from support.node import BUSYBOX
from support.relay import rule
from support.waiting import eventually
from trimtab.kube.credentials import Credentials
from trimtab.observe.relay.viewer.tunnel import port_forward
from trimtab.observe.relay.wire import RelayError


async def test_a_pods_loopback_is_reached_by_those_who_may_port_forward(
    cluster, namespace, tmp_path
):
    command = ["nc", "-ll", "-p", "7000", "-e", "cat"]
    probe = {"tcpSocket": {"port": 7000}, "periodSeconds": 1}
    container = {"name": "echo", "image": BUSYBOX, "command": command, "readinessProbe": probe}
    pod = {"metadata": {"name": "echo"}, "spec": {"containers": [container]}}
    eventually(lambda: cluster.apply({"apiVersion": "v1", "kind": "Pod", **pod}, namespace))
    cluster.kubectl("wait", "-n", namespace, "--for=condition=Ready", "pod/echo", "--timeout=4m")
    viewer = cluster.new_account(namespace)
    kubeconfig = cluster.kubeconfig_for(viewer, tmp_path / "viewer")
    access = (await Credentials.load({**cluster.env, "KUBECONFIG": str(kubeconfig)})).access

    async def echoed(data, pod="echo"):
        async with port_forward(access, (namespace, pod), 7000) as address:
            reader, writer = await asyncio.open_connection(*address.split(":"))
            writer.write(data)
            try:
                return await reader.readexactly(len(data))
            finally:
                writer.close()

    with pytest.raises(RelayError, match="get and create pods/portforward"):
        await echoed(b"hello")

    cluster.grant(viewer, [rule("", ["pods/portforward"], ["get", "create"])], namespace)
    may = ["auth", "can-i", "get", "pods", "--subresource=portforward", "-n", namespace]
    eventually(lambda: "yes" in cluster.kubectl(*may, "--kubeconfig", kubeconfig, check=False))
    data = random.Random(0).randbytes(300_000)
    assert await echoed(data) == data
    with pytest.raises(RelayError, match="no such pod"):
        await echoed(data, "absent")

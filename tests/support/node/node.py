"""The test's handle on a node: its life, its API, its images and its ports."""

import http.client
import ssl
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil
from urllib3.exceptions import HTTPError

from support.cluster import Cluster
from support.node import BUSYBOX, plan
from support.node.host import SYSTEM_PATH
from support.node.images import Images
from support.node.network import Network
from support.waiting import eventually
from trimtab.tools.sandbox import binaries


class Reply(NamedTuple):
    status: int
    text: str
    certificate: bytes | None  # the server's, in DER


class Node:
    name = plan.NODE_NAME
    address = plan.NODE_ADDRESS

    def __init__(self, directory, pid, network, kubectl):
        self.directory = directory
        self.images = Images(directory)
        self._process = psutil.Process(pid)
        self._network = network
        server = f"https://127.0.0.1:{self.forward(plan.API_PORT)}"
        self.kubeconfig = plan.write_kubeconfig(directory, "kubeconfig", "admin", server)
        self.cluster = Cluster(self.kubeconfig, kubectl)

    @classmethod
    @contextmanager
    def running(cls):
        programs = binaries.install("kubernetes-1.34", binaries.PACKAGES)
        # Not pytest's folder: the path of containerd's socket must be short.
        directory = Path(tempfile.mkdtemp(prefix="trimtab-node-"))
        with ExitStack() as stack:
            plan.prepare(directory, programs)
            pid = stack.enter_context(_keeper(directory))
            eventually(lambda: _has_own_network(pid, directory))
            network = stack.enter_context(closing(Network(pid)))
            node = cls(directory, pid, network, programs / "kubectl")
            node.images.build_busybox()
            node._await(lambda: (directory / "containerd.sock").exists())
            node.images.load(BUSYBOX)
            node._await(node._can_run_pods)
            yield node

    def forward(self, port, address=plan.NODE_ADDRESS):
        """Return a loopback port that leads to a host port, or to a pod's or a Service's."""
        return self._network.forward(address, port)

    def request(self, port, path="/", *, headers=None, tls=False, address=plan.NODE_ADDRESS):
        """Send a GET. A connection that fails is a failed assertion, so `eventually` retries."""
        headers = headers or {}
        with closing(http.client.HTTPConnection(address, port)) as connection:
            try:
                connection.sock, certificate = self._network.connect(address, port), None
                if tls:
                    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
                    name = headers.get("Host")
                    connection.sock = context.wrap_socket(connection.sock, server_hostname=name)
                    certificate = connection.sock.getpeercert(binary_form=True)
                connection.request("GET", path, headers=headers)
                response = connection.getresponse()
                return Reply(response.status, response.read().decode(), certificate)
            except (OSError, http.client.HTTPException) as error:
                raise AssertionError(f"no answer from {address}:{port}: {error!r}") from error

    def _await(self, check):
        def alive_and_ready():
            if self._process.status() == psutil.STATUS_ZOMBIE:
                raise _ended(self.directory)
            try:
                return check()
            except HTTPError:
                return False

        eventually(alive_and_ready, timeout=240, interval=0.2)

    def _can_run_pods(self):
        node = self.cluster.request("GET", f"/api/v1/nodes/{self.name}")
        conditions = {each["type"]: each["status"] for each in node["status"]["conditions"]}
        return (
            conditions.get("Ready") == "True"
            and not node["spec"].get("taints")
            and self.cluster.get("v1", "ServiceAccount", "default", "default")
            and self.cluster.get("v1", "ConfigMap", "kube-root-ca.crt", "default")
        )


@contextmanager
def _keeper(directory):
    """Yield the id of a process in the node's namespaces. Leaving closes the keeper's input."""
    with subprocess.Popen(
        [sys.executable, "-m", "support.node.keeper"],
        cwd=directory,
        env={
            "HOME": str(directory),
            "PATH": SYSTEM_PATH,
            "PYTHONPATH": str(Path(__file__).parents[2]),
        },
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as keeper:
        announced = keeper.stdout.readline()
        assert announced, "the node's keeper did not start: see its error output"
        yield int(announced)


def _has_own_network(pid, directory):
    try:
        return not Path(f"/proc/{pid}/ns/net").samefile("/proc/self/ns/net")
    except FileNotFoundError:
        raise _ended(directory) from None


def _ended(directory):
    return RuntimeError(f"The node ended. {(directory / 'logs/init.log').read_text()}")

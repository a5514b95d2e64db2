"""Writes a sandbox's credentials, and works out the command line of each of its daemons."""

import base64
import json
import re
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import yaml

from trimtab.system.certificates import KeyPair, issue, new_authority
from trimtab.system.files import write_private

Commands = dict[str, list[str]]

_NAME = "trimtab-sandbox"
_KEY_PAIRS = ("ca", "server", "accounts", "etcd", "admin")
_EGRESS = "egress.json"
FILES = (
    "kubeconfig",
    "etcd-ca.crt",
    _EGRESS,
    *(f"{name}.{end}" for name in _KEY_PAIRS for end in ("crt", "key")),
)


def prepare(directory: Path, programs: dict[str, Path], *, simulate_pods: bool) -> Commands:
    """Fill `directory`, and return the daemons in starting order. They run in that folder."""
    api_port, etcd_port, peer_port = _free_ports(3)
    etcd, peer = f"https://127.0.0.1:{etcd_port}", f"https://127.0.0.1:{peer_port}"
    _write_credentials(directory, f"https://127.0.0.1:{api_port}")
    return {
        "etcd": [
            str(programs["etcd"]),
            "--data-dir=etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
            *(
                f"--{side}{flag}"
                for side in ("", "peer-")
                for flag in (
                    "cert-file=etcd.crt",
                    "key-file=etcd.key",
                    "trusted-ca-file=etcd-ca.crt",
                    "client-cert-auth",
                )
            ),
        ],
        "kube-apiserver": [
            str(programs["kube-apiserver"]),
            f"--etcd-servers={etcd}",
            "--etcd-cafile=etcd-ca.crt",
            "--etcd-certfile=etcd.crt",
            "--etcd-keyfile=etcd.key",
            "--bind-address=127.0.0.1",
            f"--secure-port={api_port}",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--client-ca-file=ca.crt",
            "--authorization-mode=RBAC",
            # OpenShift's default, and stricter: what works with it also works without.
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--allow-privileged",
            "--service-cluster-ip-range=10.96.0.0/16",
            # Nothing here routes a Service's address, so a call to one would leave the machine.
            "--enable-aggregator-routing",
            *(_without_pod_network(directory) if simulate_pods else ()),
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            *_version_workarounds(programs["kube-apiserver"]),
        ],
        "kube-controller-manager": [
            str(programs["kube-controller-manager"]),
            "--kubeconfig=kubeconfig",
            "--leader-elect=false",
            "--secure-port=0",
            "--root-ca-file=ca.crt",
            "--service-account-private-key-file=accounts.key",
            "--flex-volume-plugin-dir=volume-plugins",
            # The simulated node sends no heartbeat, so it stays Ready with its simulator stopped.
            "--node-monitor-grace-period=87600h",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        ],
    }


def is_sandbox_kubeconfig(path: Path) -> bool:
    try:
        config = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError:
        return False
    return isinstance(config, dict) and config.get("current-context") == _NAME


def _write_credentials(directory: Path, server: str) -> None:
    authority = new_authority("trimtab-sandbox")
    authority.write(directory, "ca")
    issue(authority, "kube-apiserver", hosts=["127.0.0.1", "localhost"]).write(directory, "server")
    issue(authority, "service-accounts").write(directory, "accounts")
    # etcd has its own authority, so that no user of the cluster can go around RBAC.
    etcd_authority = new_authority("trimtab-sandbox-etcd")
    write_private(directory / "etcd-ca.crt", etcd_authority.certificate_pem)
    issue(etcd_authority, "etcd", hosts=["127.0.0.1"]).write(directory, "etcd")
    admin = issue(authority, "admin", groups=["system:masters"])
    admin.write(directory, "admin")
    write_private(directory / "kubeconfig", _kubeconfig(server, authority, admin))


def _kubeconfig(server: str, authority: KeyPair, user: KeyPair) -> str:
    def encoded(pem: bytes) -> str:
        return base64.b64encode(pem).decode()

    cluster = {"server": server, "certificate-authority-data": encoded(authority.certificate_pem)}
    credentials = {
        "client-certificate-data": encoded(user.certificate_pem),
        "client-key-data": encoded(user.key_pem),
    }
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": _NAME,
        "clusters": [{"name": _NAME, "cluster": cluster}],
        "users": [{"name": _NAME, "user": credentials}],
        "contexts": [{"name": _NAME, "context": {"cluster": _NAME, "user": _NAME}}],
    }
    return json.dumps(config, indent=2)


def _without_pod_network(directory: Path) -> list[str]:
    """Send the server's calls to pods, which have made-up addresses, to a socket that is absent."""
    connection = {
        "proxyProtocol": "HTTPConnect",
        "transport": {"uds": {"udsName": "no-pod-network"}},
    }
    config = {
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{"name": "cluster", "connection": connection}],
    }
    write_private(directory / _EGRESS, json.dumps(config))
    return [f"--egress-selector-config-file={_EGRESS}"]


def _version_workarounds(apiserver: Path) -> list[str]:
    # With an etcd that has no progress requests, such as conda-forge's, this feature of 1.34
    # floods the log with "Too large resource version".
    version = subprocess.run([apiserver, "--version"], capture_output=True, text=True, timeout=60)
    if re.search(r"\bv1\.34\.", version.stdout):
        return ["--feature-gates=SizeBasedListCostEstimate=false"]
    return []


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]

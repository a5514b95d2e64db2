"""Writes a node's credentials and configuration, and the order in which its daemons start."""

import base64
import json
import resource

from support.node import BUSYBOX
from support.node.host import CNI_PLUGINS
from trimtab.system.certificates import issue, new_authority
from trimtab.system.files import write_private

NODE_NAME = "node1"
NODE_ADDRESS = "10.200.0.1"
POD_RANGE = "10.244.0.0/24"
SERVICE_RANGE = "10.96.0.0/16"
API_PORT = 6443

_USERS = {
    "admin": ("admin", ["system:masters"]),
    "kubelet": (f"system:node:{NODE_NAME}", ["system:nodes"]),
    "proxy": ("system:kube-proxy", []),
}


def prepare(directory, programs):
    """Fill `directory`. The daemons, whose files are in `programs`, run in that folder."""
    for name in ("cni", "logs"):
        (directory / name).mkdir()
    _write_credentials(directory)
    (directory / "containerd.toml").write_text(_containerd(directory))
    for name, content in {
        "cni/10-pods.conflist": _pod_network(),
        "kubelet.json": _kubelet(directory),
        "proxy.json": _proxy(),
        "stages.json": _stages(programs),
    }.items():
        (directory / name).write_text(json.dumps(content, indent=2))


def write_kubeconfig(directory, name, user, server):
    def encoded(file):
        return base64.b64encode((directory / file).read_bytes()).decode()

    cluster = {"server": server, "certificate-authority-data": encoded("ca.crt")}
    credentials = {
        "client-certificate-data": encoded(f"{user}.crt"),
        "client-key-data": encoded(f"{user}.key"),
    }
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "node",
        "clusters": [{"name": "node", "cluster": cluster}],
        "users": [{"name": user, "user": credentials}],
        "contexts": [{"name": "node", "context": {"cluster": "node", "user": user}}],
    }
    return write_private(directory / name, json.dumps(config, indent=2))


def _write_credentials(directory):
    authority = new_authority("trimtab-node")
    authority.write(directory, "ca")
    hosts = [NODE_ADDRESS, "127.0.0.1", "10.96.0.1", "kubernetes.default.svc"]
    issue(authority, "kube-apiserver", hosts=hosts).write(directory, "server")
    issue(authority, "service-accounts").write(directory, "accounts")
    for user, (name, groups) in _USERS.items():
        issue(authority, name, groups=groups).write(directory, user)
        write_kubeconfig(directory, f"{user}.conf", user, f"https://{NODE_ADDRESS}:{API_PORT}")


def _stages(programs):
    def command(name, *arguments):
        return {name: [str(programs / name), *arguments]}

    def answers(path):
        return [str(programs / "kubectl"), "--kubeconfig=admin.conf", "get", "--raw", path]

    alone = ["--kubeconfig=admin.conf", "--leader-elect=false", "--secure-port=0"]
    apiserver = command(
        "kube-apiserver",
        "--etcd-servers=http://127.0.0.1:2379",
        f"--advertise-address={NODE_ADDRESS}",
        f"--service-cluster-ip-range={SERVICE_RANGE}",
        "--tls-cert-file=server.crt",
        "--tls-private-key-file=server.key",
        "--client-ca-file=ca.crt",
        "--authorization-mode=Node,RBAC",
        "--allow-privileged",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
        "--kubelet-client-certificate=admin.crt",
        "--kubelet-client-key=admin.key",
        "--kubelet-preferred-address-types=InternalIP",
        "--feature-gates=SizeBasedListCostEstimate=false",  # it needs a newer etcd
    )
    controllers = command(
        "kube-controller-manager",
        *alone,
        "--root-ca-file=ca.crt",
        "--service-account-private-key-file=accounts.key",
        "--flex-volume-plugin-dir=volume-plugins",
    )
    kubelet = command(
        "kubelet", "--config=kubelet.json", "--kubeconfig=kubelet.conf", f"--node-ip={NODE_ADDRESS}"
    )
    etcd = command(
        "etcd",
        "--data-dir=etcd",
        "--unsafe-no-fsync",
        "--listen-client-urls=http://127.0.0.1:2379",
        "--advertise-client-urls=http://127.0.0.1:2379",
    )
    containerd = {"containerd": ["containerd", "--config=containerd.toml"]}
    return [
        {"after": ["true"], "start": etcd | containerd | apiserver},
        {
            "after": answers("/readyz"),
            "start": controllers | command("kube-scheduler", *alone) | kubelet,
        },
        {
            "after": answers(f"/api/v1/nodes/{NODE_NAME}"),
            "start": command("kube-proxy", "--config=proxy.json"),
        },
    ]


def _containerd(directory):
    return f"""\
version = 2
root = "{directory}/containerd"
state = "/run/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
grpc.address = "{directory}/containerd.sock"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{BUSYBOX}"
# Each of these would need a privilege that root in a container may lack.
restrict_oom_score_adj = true
disable_apparmor = true
disable_cgroup = true
cni.bin_dir = "{CNI_PLUGINS}"
cni.conf_dir = "{directory}/cni"
"""


def _pod_network():
    addresses = {"type": "host-local", "subnet": POD_RANGE, "routes": [{"dst": "0.0.0.0/0"}]}
    bridge = {"type": "bridge", "isGateway": True, "hairpinMode": True, "ipam": addresses}
    host_ports = {"type": "portmap", "capabilities": {"portMappings": True}}
    return {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge, host_ports]}


def _kubelet(directory):
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{directory}/containerd.sock",
        "authentication": {"x509": {"clientCAFile": "ca.crt"}},
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        # The machine's memory, disk, swap and limits are not this kubelet's to manage.
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "evictionHard": {"memory.available": "0%", "nodefs.available": "0%"},
        "failSwapOn": False,
        "makeIPTablesUtilChains": False,
        "maxOpenFiles": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
        "oomScoreAdj": 0,
        # A collected image could not be pulled again.
        "imageGCHighThresholdPercent": 100,
        # Nothing answers there, but without a server every pod gets a warning Event.
        "clusterDNS": [NODE_ADDRESS],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
    }


def _proxy():
    return {
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "clientConnection": {"kubeconfig": "proxy.conf"},
        "mode": "nftables",
        "clusterCIDR": POD_RANGE,
        "oomScoreAdj": 0,
        # Zero leaves the machine's settings as they are.
        "conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
    }

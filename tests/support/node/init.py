"""PID 1 of the node. It shields the machine, makes a network, and starts the daemons."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from support.node import cgroups, plan

# The kubelet sets these, and exits if it cannot. It gets plain files that already hold them.
_KUBELET_SYSCTLS = {
    "kernel/keys/root_maxbytes": 25_000_000,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
}


def main():
    socket.sethostname(plan.NODE_NAME)
    _make_state_private()
    _make_kernel_read_only()
    _run("mount --make-rshared /")  # the kubelet's volume mounts must reach containerd
    _make_network()
    daemons = {}
    for stage in json.loads(Path("stages.json").read_text()):
        while not _succeeds(stage["after"]):
            _reap(daemons, os.WNOHANG)
            time.sleep(0.2)
        for name, command in stage["start"].items():
            daemons[_start(name, command)] = name
    while True:
        _reap(daemons, 0)


def _run(*commands):
    for command in commands:
        subprocess.run(command.split(), check=True)


def _succeeds(command):
    return subprocess.run(command, capture_output=True).returncode == 0


def _make_state_private():
    _run("mount -t tmpfs tmpfs /run", "mount --bind /dev/null /dev/kmsg")
    for name in ("cache", "lib", "log"):
        Path("var", name).mkdir(parents=True)
        _run(f"mount --bind var/{name} /var/{name}")


def _make_kernel_read_only():
    """Leave only the network namespace's settings, and the node's own cgroups, writable."""
    v2, hierarchies = cgroups.is_v2(), cgroups.v1_hierarchies()
    _run(
        "mount --bind /proc/sys /proc/sys",
        "mount --bind /proc/sys/net /proc/sys/net",
        "mount -o remount,bind,ro /proc/sys",
        "umount --recursive /sys",
        "mount -t sysfs sysfs /sys",
        "mount -o remount,bind,ro /sys",
    )
    if v2:
        _run(f"mount -t cgroup2 cgroup2 {cgroups.ROOT}")
        return
    _run(f"mount -t tmpfs tmpfs {cgroups.ROOT}")
    for hierarchy in hierarchies:
        for controller in hierarchy.split(","):
            _mount_v1(hierarchy, controller)


def _mount_v1(hierarchy, controller):
    (cgroups.ROOT / controller).mkdir()
    _run(f"mount -t cgroup -o {hierarchy} cgroup {cgroups.ROOT / controller}")


def _make_network():
    """There is no default route: nothing in the node can reach the machine or the world."""
    _run(
        "ip link set lo up",
        "ip link add node0 up type bridge",
        f"ip address add {plan.NODE_ADDRESS}/24 dev node0",
        f"ip route add {plan.SERVICE_RANGE} dev node0 src {plan.NODE_ADDRESS}",
    )
    for setting in ("ipv4/ip_forward", "bridge/bridge-nf-call-iptables"):
        Path("/proc/sys/net", setting).write_text("1")


def _become_kubelet(command):
    """Show the kubelet, in a mount namespace of its own, what it insists on seeing."""
    _run("mount --make-rprivate /sys", "mount --make-rprivate /proc")
    if not cgroups.is_v2():
        _mount_v1("memory", "memory")
        _run(f"mount -o remount,bind,ro {cgroups.ROOT}/memory")
    for setting, value in _KUBELET_SYSCTLS.items():
        stand_in = Path("/run", setting.replace("/", "."))
        stand_in.write_text(f"{value}\n")
        _run(f"mount --bind {stand_in} /proc/sys/{setting}")
    os.execv(command[0], command)


def _start(name, command):
    if name == "kubelet":
        own_mounts = ["unshare", "--mount", "--propagation=unchanged"]
        command = [*own_mounts, sys.executable, "-m", "support.node.init", *command]
    log = (os.POSIX_SPAWN_OPEN, 1, f"logs/{name}.log", os.O_WRONLY | os.O_CREAT, 0o600)
    actions = [log, (os.POSIX_SPAWN_DUP2, 1, 2)]
    return os.posix_spawnp(command[0], command, os.environ, file_actions=actions)


def _reap(daemons, options):
    """Collect one child, which may be an orphan. The node ends when a daemon does."""
    pid, status = os.waitpid(-1, options)
    if name := daemons.get(pid):
        last_lines = Path(f"logs/{name}.log").read_text(errors="replace").splitlines()[-8:]
        code = os.waitstatus_to_exitcode(status)
        sys.exit("\n".join([f"{name} ended with code {code}:", *last_lines]))


if __name__ == "__main__":
    if sys.argv[1:]:
        _become_kubelet(sys.argv[1:])
    main()

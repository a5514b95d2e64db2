"""What a node needs from the machine that it runs on."""

import os
import shutil
import sys
from pathlib import Path

CNI_PLUGINS = Path("/usr/lib/cni")
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
_PROGRAMS = ("buildah", "busybox", "containerd", "ip", "iptables", "mmdebstrap", "nft", "runc")
_CAP_SYS_ADMIN = 1 << 21


def why_no_node():
    """Return the reason why no node can run here, or None."""
    if sys.platform != "linux":
        return "a real node needs Linux"
    if os.geteuid() != 0:
        return "a real node needs root"
    capabilities = Path("/proc/self/status").read_text().split("CapEff:")[1].split()[0]
    if not int(capabilities, 16) & _CAP_SYS_ADMIN:
        return "a real node needs CAP_SYS_ADMIN, as in a privileged container"
    missing = [name for name in _PROGRAMS if not shutil.which(name, path=SYSTEM_PATH)]
    if not (CNI_PLUGINS / "bridge").exists():
        missing.append("the CNI plugins")
    if missing:
        return f"a real node needs {', '.join(missing)}: run .ci/system-packages"
    return None

"""Builds images from Debian's packages, and hands them to the node with no registry between."""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from support.node import BUSYBOX
from support.node.host import SYSTEM_PATH
from trimtab.tools.sandbox.binaries import cache_directory

_DEBIAN = "localhost/debian:12"
_BOOTSTRAP = [
    "mmdebstrap",
    "--variant=apt",
    "--include=curl,haproxy,libcap2-bin,python3",
    "--dpkgopt=force-unsafe-io",
    *(f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "locale", "man")),
    "bookworm",
]
# A build's processes and mounts go when it ends, or when the tests do.
_CONFINED = "setpriv --pdeathsig=KILL unshare --mount --pid --fork --kill-child --mount-proc"


def cached(name, recipe, make):
    """Return a path in the user's cache, which `make(path)` creates once for each `recipe`."""
    digest = hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]
    path = cache_directory() / "node" / f"{digest}-{name}"
    path.parent.mkdir(parents=True, exist_ok=True)
    with (path.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            partial = path.parent / f"partial-{name}"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            make(partial / name)
            (partial / name).rename(path)
            partial.rmdir()
    return path


class Images:
    """Name images `localhost/<name>:<tag>`: the kubelet then finds them and pulls nothing."""

    def __init__(self, node_directory):
        self._socket = node_directory / "containerd.sock"
        self._directory = node_directory / "images"
        self._has_debian = False
        self._directory.mkdir()
        network = self._directory / "network"  # or buildah would create /etc/cni
        for name, content in {
            "containers.conf": f'[network]\nnetwork_config_dir = "{network}"\n',
            "storage.conf": f'[storage]\ndriver = "overlay"\ngraphroot = "{self._directory}/store"'
            f'\nrunroot = "{self._directory}/run"\n',
        }.items():
            (self._directory / name).write_text(content)

    def build(self, name, containerfile, files=None, load=True):
        """Build from a Containerfile's text. `files` maps names in the context to their text."""
        context = Path(tempfile.mkdtemp(dir=self._directory))
        for file, content in {"Containerfile": containerfile, **(files or {})}.items():
            (context / file).parent.mkdir(parents=True, exist_ok=True)
            (context / file).write_text(content)
        return self.build_folder(name, context, load=load)

    def build_folder(self, name, context, *options, load=True):
        self._run("buildah", "build", "--pull-never", "--tag", name, *options, context)
        if load:
            self.load(name)
        return name

    def load(self, name):
        archive = self._directory / "image.tar"  # the one format that buildah does not compress
        self._run("buildah", "push", name, f"docker-archive:{archive}:{name}")
        self._run("ctr", "--address", self._socket, "-n", "k8s.io", "images", "import", archive)
        archive.unlink()

    def debian(self):
        """Return a base to build on: Debian 12 with apt, bash, curl, HAProxy and Python."""
        if not self._has_debian:
            tree = cached("debian.tar", _BOOTSTRAP, lambda path: self._run(*_BOOTSTRAP, path))
            self._from_tar(_DEBIAN, tree, "/bin/bash")
            self._has_debian = True
        return _DEBIAN

    def build_busybox(self):
        """Build the image that also serves as every pod's pause container."""
        tree = self._directory / "busybox"
        for folder in ("bin", "etc", "tmp"):
            (tree / folder).mkdir(parents=True)
        (tree / "tmp").chmod(0o1777)
        busybox = shutil.copy(shutil.which("busybox", path=SYSTEM_PATH), tree / "bin")
        for applet in set(self._run(busybox, "--list").split()) - {"busybox"}:
            (tree / "bin" / applet).symlink_to("busybox")
        self._from_tar(BUSYBOX, shutil.make_archive(tree, "tar", tree), "sleep", "2147483647")

    def _from_tar(self, name, archive, *command):
        container = self._run("buildah", "from", "--name=tree", f"tarball:{archive}").strip()
        path = f"PATH=/usr/local/sbin:/usr/local/bin:{SYSTEM_PATH}"
        self._run("buildah", "config", "--env", path, "--cmd", json.dumps(command), container)
        self._run("buildah", "commit", "--rm", container, name)

    def _run(self, *command):
        environment = {
            **os.environ,
            "PATH": SYSTEM_PATH,
            "TMPDIR": str(self._directory),
            "BUILDAH_ISOLATION": "chroot",
            "CONTAINERS_CONF": str(self._directory / "containers.conf"),
            "CONTAINERS_STORAGE_CONF": str(self._directory / "storage.conf"),
        }
        done = subprocess.run(
            [*_CONFINED.split(), *command],
            env=environment,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert done.returncode == 0, f"{command}:\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
        return done.stdout

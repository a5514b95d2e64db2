"""Finds the control plane's programs, or installs them from conda-forge into the user's cache."""

import asyncio
import fcntl
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from trimtab.errors import TrimtabError

PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl")
PACKAGES = ("etcd", "kubernetes-server 1.34.*", "kubernetes-client 1.34.*")
_CONTROL_PLANE = "kubernetes-1.34"


def cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "trimtab"


def find_programs() -> dict[str, Path]:
    """Return each program's path. A partial set is passed over, so that versions match."""
    if assets := os.environ.get("KUBEBUILDER_ASSETS"):
        search_path = os.pathsep.join([assets, os.environ.get("PATH", "")])
    else:
        search_path = os.environ.get("PATH", "")
    found = {name: shutil.which(name, path=search_path) for name in PROGRAMS}
    if all(found.values()):
        return {name: Path(path).absolute() for name, path in found.items() if path}
    installed = install(_CONTROL_PLANE, PACKAGES)
    return {name: installed / name for name in PROGRAMS}


def cached_programs() -> Path:
    """Return the folder that holds the programs, if a sandbox has ever installed them."""
    return cache_directory() / _CONTROL_PLANE / "bin"


def install(name: str, packages: Sequence[str]) -> Path:
    """Install conda-forge packages once, and return the folder that holds their programs."""
    prefix = cache_directory() / name
    prefix.mkdir(parents=True, exist_ok=True)
    complete = prefix / ".complete"
    with (prefix / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            asyncio.run(_download(prefix, packages))
            complete.touch()
    return prefix / "bin"


async def _download(prefix: Path, packages: Sequence[str]) -> None:
    remedy = f"or put {', '.join(PROGRAMS)} on PATH or in KUBEBUILDER_ASSETS"
    try:
        import rattler
    except ImportError:
        raise TrimtabError(
            f"The sandbox has no control plane. Install Trimtab's `sandbox` extra, {remedy}."
        ) from None
    print(f"Installing {', '.join(packages)} into {prefix}", file=sys.stderr)
    downloads = cache_directory() / "downloads"
    try:
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=downloads / "index", show_progress=True),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        size = sum(record.size or 0 for record in records) / 1e6
        print(f"Downloading {len(records)} packages, {size:.0f} MB", file=sys.stderr)
        await rattler.install(records, prefix, cache_dir=downloads / "packages")
    except Exception as error:  # rattler's errors share no base class
        raise TrimtabError(
            f"Could not install from conda-forge: {error}\nCheck the network, {remedy}."
        ) from error

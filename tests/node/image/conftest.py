"""The operator base image, built from the repository's Containerfile on a local Debian base."""

import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.collection import ROOT
from support.node.images import cached

BASE_PYTHON = "3.11"  # Debian 12's


def gather_wheels():
    """Download outside the build, where pip has the user's own index and certificates."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    requirements = [
        *project["build-system"]["requires"],
        *project["project"]["dependencies"],
        *project["project"]["optional-dependencies"]["image"],
        "pip",
        *("jmespath", "passlib"),  # for a derived image to install
    ]

    def download(folder):
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
        options = [f"--python-version={BASE_PYTHON}", f"--dest={folder}"]
        done = subprocess.run([*pip, *options, *requirements], capture_output=True, timeout=500)
        assert done.returncode == 0, done.stderr.decode()[-2000:]

    return cached("wheels", requirements, download)


@pytest.fixture(scope="session")
def wheels(base_image):
    return gather_wheels()


@pytest.fixture(scope="session")
def base_image(node):
    with ThreadPoolExecutor() as pool:
        wheels = pool.submit(gather_wheels)
        debian = node.images.debian()
    arguments = {
        "BASE_IMAGE": debian,
        "TINI_IMAGE": debian,
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": "/wheels",
    }
    return node.images.build_folder(
        "localhost/trimtab:test",
        ROOT,
        f"--volume={wheels.result()}:/wheels:ro",
        *(f"--build-arg={name}={value}" for name, value in arguments.items()),
    )

"""Ansible's own tools accept the collection: Molecule and ansible-test."""

import re
import sys
from importlib.resources import files
from pathlib import Path

import pytest

from support.collection import run_molecule, run_tool, stage_collection
from trimtab.tools.sandbox.binaries import cache_directory

pytestmark = pytest.mark.slow

# ansible-test puts pip into each of its environments with a script that it downloads from its own
# site, unless one lies in its cache. This one lends them the pip that comes with Python.
PIP_BOOTSTRAP = """
import ensurepip, pathlib, sysconfig, zipfile
wheels = pathlib.Path(getattr(ensurepip, "_WHEEL_PKG_DIR", None) or ensurepip.__path__[0])
wheel = next(wheels.rglob("pip-*.whl"))
unpacked = pathlib.Path.home() / wheel.stem
if not unpacked.exists():
    zipfile.ZipFile(wheel).extractall(unpacked)
pathlib.Path(sysconfig.get_path("purelib"), "pip.pth").write_text(str(unpacked))
"""


@pytest.fixture
def sanity_home():
    """A home in which ansible-test keeps its environments between runs, apart from the user's."""
    home = cache_directory() / "ansible-test"
    source = (files("ansible_test") / "_internal/python_requirements.py").read_text()
    version = re.search(r"pip='([\d.]+)'", source)[1].replace(".", "_")
    script = home / f".ansible/test/cache/get_pip_{version}.py"
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text(PIP_BOOTSTRAP)
    for name in (".config", ".pip"):  # pip's settings
        if not (home / name).is_symlink():
            (home / name).symlink_to(Path.home() / name)
    return home


def test_molecule_scenario_of_the_operator_role(tmp_path):
    output = run_molecule("operator", tmp_path).stdout
    assert "All assertions passed" in output
    assert not (tmp_path / "ephemeral/sandbox").exists()


@pytest.mark.timeout(1260)
def test_sanity(tmp_path, sanity_home):
    staged = stage_collection(tmp_path, "tests/config.yml", "tests/sanity")
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    command = ("ansible-test", "sanity", "--local", "--python", python)
    output = run_tool(*command, directory=staged, env={"HOME": str(sanity_home)}, timeout=1200)
    assert 'Running sanity test "validate-modules"' in output.stdout

"""Trimtab as a user gets it: installed outside the checkout, or through the demo."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from support.operator import REPOSITORY

pytestmark = pytest.mark.slow


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def clone(tmp_path):
    """A git repository of the work tree as it is now, uncommitted files included."""
    target = tmp_path / "clone"
    shutil.copytree(
        REPOSITORY, target, symlinks=True, ignore=shutil.ignore_patterns(".venv*", ".git")
    )
    run("git", "init", "--quiet", cwd=target)
    run("git", "add", "--all", cwd=target)
    run("git", "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qmt", cwd=target)
    return target


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_reconciles(cluster, project, clone, tmp_path, source):
    requirement = f"git+{clone.as_uri()}"
    if source == "wheel":
        run("uv", "build", "--out-dir", tmp_path / "dist", clone)  # by way of the sdist
        [requirement] = (tmp_path / "dist").glob("*.whl")
        tops = {name.partition("/")[0] for name in zipfile.ZipFile(requirement).namelist()}
        assert {top for top in tops if not top.endswith("-info")} == {
            "trimtab",
            "ansible_collections",
        }
    python = tmp_path / "venv/bin/python"
    run("uv", "venv", "--python", sys.executable, tmp_path / "venv")
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", requirement)
    run("uv", "pip", "install", "--python", python, "--requirements", clone / "pyproject.toml")
    shutil.rmtree(clone)

    shutil.copytree(REPOSITORY / "examples/greeter", project.directory, dirs_exist_ok=True)
    cluster.apply_file(project.directory / "crd.yaml")
    [greeting] = cluster.apply_file(project.directory / "sample.yaml", project.namespace)
    command = [python.with_name("trimtab")]
    project.start(command=command, PATH="/usr/bin:/bin", WATCH_NAMESPACE=project.namespace)
    project.wait_condition(greeting)
    assert cluster.get("v1", "ConfigMap", "hello", project.namespace)["data"] == {"word": "Hello"}


def test_the_demo():
    output = run(sys.executable, REPOSITORY / "examples/demo.py")
    assert "failed and rescued: Look up the language" in output
    assert (
        "Cause: dependent changed: ConfigMap default/hello, data.word (by kubectl-patch)" in output
    )
    assert "Cause: dependent deleted: ConfigMap default/hello" in output
    assert output.count("run started") == 3

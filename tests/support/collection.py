"""Run the collection's modules cheaply in this process, and its playbooks through real Ansible."""

import contextlib
import importlib
import io
import json
import os
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import yaml
from ansible.module_utils import basic

ROOT = Path(__file__).parents[2]


def module_args(arguments):
    try:
        from ansible.module_utils.testing import patch_module_args
    except ImportError:  # ansible-core 2.18
        encoded = json.dumps({"ANSIBLE_MODULE_ARGS": arguments}).encode()
        return mock.patch.object(basic, "_ANSIBLE_ARGS", encoded)
    return patch_module_args(arguments)


def call_module(name, cluster=None, /, *, check_mode=False, diff=False, env=None, **params):
    """Return the result of a module's `main`, failed or not. Not for use from several threads.

    `env` is the process's environment, so a module's option of that name is `env_`.
    """
    params = {key.removesuffix("_"): value for key, value in params.items()}
    module = importlib.import_module(f"ansible_collections.trimtab.k8s.plugins.modules.{name}")
    arguments = json.loads(json.dumps(params, default=os.fspath))
    arguments |= {"_ansible_check_mode": check_mode, "_ansible_diff": diff}
    environment = {**(cluster.env if cluster else {}), **(env or {})}
    output, warnings = io.StringIO(), []
    with (
        mock.patch.dict(os.environ, environment),
        module_args(arguments),
        # Once Ansible's controller has been imported, warnings bypass the result.
        mock.patch.object(basic.AnsibleModule, "warn", lambda _, text, **__: warnings.append(text)),
        contextlib.redirect_stdout(output),
        contextlib.suppress(SystemExit),
    ):
        module.main()
    return json.loads(output.getvalue()) | {"warnings": warnings}


def succeeds(name, cluster=None, /, **params):
    result = call_module(name, cluster, **params)
    assert not result.get("failed"), result["msg"]
    return result


def fails(name, cluster=None, /, **params):
    result = call_module(name, cluster, **params)
    assert result.get("failed"), result
    return result


def actions(result):
    """What happened to each object, as {"Kind/name": "created"}."""
    return {f"{o['kind']}/{o['name']}": o["action"] for o in result.get("objects", ())}


def run_playbook(playbook, *arguments, directory, cluster=None, env=None, check=True):
    """Run a playbook, given by name, by path or as a list of tasks for localhost.

    Returns the finished process, with stderr in its stdout. Ansible writes below `directory` only.
    """
    if isinstance(playbook, list):
        play = {"hosts": "localhost", "gather_facts": False, "tasks": playbook}
        playbook = Path(directory) / "playbook.yml"
        playbook.write_text(yaml.safe_dump([play], sort_keys=False))
    command = ["ansible-playbook", playbook, *arguments]
    return run_tool(*command, directory=directory, cluster=cluster, env=env, check=check)


def run_tool(*command, directory, cluster=None, env=None, check=True, timeout=560):
    """Run one of Ansible's commands in `directory`, apart from the user's own Ansible files."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=directory,
        env={
            **(cluster.env if cluster else os.environ),
            "ANSIBLE_HOME": str(Path(directory) / ".ansible"),
            "ANSIBLE_REMOTE_TMP": str(Path(directory) / ".ansible/tmp"),
            "ANSIBLE_NOCOLOR": "1",
            "ANSIBLE_PIPELINING": "1",
            **(env or {}),
        },
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=timeout,
    )
    assert done.returncode == 0 or not check, done.stdout
    return done


def stage_collection(directory, *extras):
    """Copy the collection, and extra paths such as "molecule", to where Ansible's tools want it."""
    staged = Path(directory) / "ansible_collections/trimtab/k8s"
    names = ("galaxy.yml", "LICENSE", "README.md", "requirements.txt", "meta", "playbooks")
    for name in (*names, "plugins", "roles", *extras):
        (staged / name).parent.mkdir(parents=True, exist_ok=True)
        if (ROOT / name).is_dir():
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(ROOT / name, staged / name, ignore=ignore)
        elif (ROOT / name).exists():
            shutil.copy(ROOT / name, staged / name)
    return staged


def run_molecule(scenario, directory, cluster=None, env=None):
    """Run `molecule test` on a staged copy: on `cluster`, or on the scenario's own sandbox."""
    staged = stage_collection(directory, "molecule")
    settings = {
        "ANSIBLE_COLLECTIONS_PATH": str(directory),
        "MOLECULE_EPHEMERAL_DIRECTORY": str(Path(directory) / "ephemeral"),
        "MOLECULE_KUBECONFIG": str(cluster.kubeconfig) if cluster else "",
        "NO_COLOR": "1",
        **(env or {}),
    }
    command = ("molecule", "test", "--scenario-name", scenario)
    try:
        return run_tool(*command, directory=staged, env=settings)
    finally:
        sandbox = Path(directory) / "ephemeral/sandbox"
        if sandbox.exists():
            run_tool("trimtab", "sandbox", "down", "--directory", sandbox, directory=directory)

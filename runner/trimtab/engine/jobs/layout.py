"""Writes a resource's run directory. Roles depend on its layout, so both engines share it."""

import contextlib
import json
import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from trimtab.engine.interface import Job, Role
from trimtab.engine.jobs import api_access, async_tasks, extravars
from trimtab.errors import TrimtabError

CALLBACK_FOLDER = Path(__file__).parents[1] / "callback"

_SETTINGS = {"suppress_ansible_output": True, "pexpect_timeout": 0.5}


def artifacts_of(job: Job) -> Path:
    return job.directory / "artifacts" / job.ident


def prepare(job: Job, scratch: Path, base: Mapping[str, str]) -> Path:
    """Write all that ansible-runner reads, and give the playbook to run. The umask must be 077."""
    environment = {**base, **job.environment}
    for folder in (job.directory / "env", job.directory / "project", artifacts_of(job)):
        folder.mkdir(parents=True, exist_ok=True)
    job.directory.chmod(0o700)
    (artifacts_of(job) / "fact_cache").mkdir(exist_ok=True)
    for name, text in {
        "extravars": extravars.dumps(job.variables),
        "envvars": json.dumps(_own_environment(job, scratch, environment)),
        "settings": json.dumps(_SETTINGS),
        "cmdline": shlex.join(job.arguments),
    }.items():
        _replace(job.directory / "env" / name, text)
    _write_inventory(job.directory / "inventory", scratch, environment)
    if not isinstance(job.content, Role):
        return job.content.path
    play: dict[str, object] = {"hosts": "localhost", "roles": [{"name": job.content.path.name}]}
    if environment.get("ANSIBLE_GATHERING") == "explicit":
        play["gather_facts"] = False
    playbook = job.directory / "project" / "main.json"
    _replace(playbook, json.dumps([play]))
    return playbook


def finish(job: Job, code: int, status: str) -> None:
    """Record the outcome, and close to others what Ansible wrote under the tasks' umask."""
    artifacts = artifacts_of(job)
    with contextlib.suppress(OSError):  # a full disk has been reported already
        for facts in (artifacts / "fact_cache").iterdir():
            facts.chmod(0o600)
        _replace(artifacts / "status", status)
        _replace(artifacts / "rc", str(code))


def callback_path(environment: Mapping[str, str]) -> str:
    theirs = environment.get("ANSIBLE_CALLBACK_PLUGINS")
    return f"{theirs}:{CALLBACK_FOLDER}" if theirs else str(CALLBACK_FOLDER)


def _own_environment(job: Job, scratch: Path, environment: Mapping[str, str]) -> dict[str, str]:
    own = {
        **job.environment,
        **api_access.write_kubeconfigs(job.api, scratch),
        "TMPDIR": str(scratch),
        "ANSIBLE_LOCAL_TEMP": str(scratch),
        "ANSIBLE_CALLBACK_PLUGINS": callback_path(environment),
    }
    if isinstance(job.content, Role):
        own["ANSIBLE_ROLES_PATH"] = str(job.content.path.parent)
    return own


def _write_inventory(folder: Path, scratch: Path, environment: Mapping[str, str]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)
    if not (given := environment.get("ANSIBLE_INVENTORY")):
        _replace(folder / "hosts", _localhost(scratch, environment.get("VIRTUAL_ENV")))
    elif Path(given).is_dir():
        for parent, _, names in os.walk(given, followlinks=True):
            target = folder / Path(parent).relative_to(given)
            target.mkdir(exist_ok=True)
            for name in names:
                _copy_privately(Path(parent, name), target / name)
    elif Path(given).is_file():
        _copy_privately(Path(given), folder / "hosts")
    else:
        raise TrimtabError(f"ANSIBLE_INVENTORY names {given}, which does not exist")


def _localhost(scratch: Path, virtual_env: str | None) -> str:
    python = f"{virtual_env}/bin/python3" if virtual_env else "{{ansible_playbook_python}}"
    variables = {
        "ansible_connection": "local",
        "ansible_python_interpreter": python,
        # Set for this host alone: other hosts have no such folder, and nobody to remove it.
        "ansible_remote_tmp": str(scratch),
        "ansible_async_dir": str(async_tasks.results_folder()),
    }
    pairs = (f"{name}={shlex.quote(value)}" for name, value in variables.items())
    return f"localhost {' '.join(pairs)}\n"


def _copy_privately(source: Path, target: Path) -> None:
    shutil.copyfile(source, target)
    target.chmod(source.stat().st_mode & 0o100 | 0o600)  # an inventory may be a script


def _replace(path: Path, text: str) -> None:
    path.unlink(missing_ok=True)  # overwriting would keep an older file's mode
    path.write_text(text, encoding="utf-8")

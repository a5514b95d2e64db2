"""Loads Ansible into the fork server, and decides which jobs that copy can serve.

Ansible reads its settings and looks at its terminal while it is imported. So it is imported inside
a specimen job, with a real job's environment, working directory and terminal. A job whose settings
could differ from the specimen's, beyond the few that `play` sets again, runs cold.
"""

import contextlib
import dataclasses
import functools
import importlib
import importlib.metadata
import os
import select
import socket
import sys
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path

from trimtab.engine.interface import Exit, Job, Playbook
from trimtab.engine.jobs import cold, recorder, scratch
from trimtab.engine.warm import memo, type_checks
from trimtab.engine.warm.descriptors import open_terminal, reopen_standard_streams
from trimtab.engine.warm.settings import PER_JOB_SETTINGS, READ_AT_START

TESTED_CORES = ("2.18", "2.19", "2.20", "2.21", "2.22")
TESTED_RUNNERS = ("2.4",)


class WarmEngine:
    def __init__(self) -> None:
        self._collector = memo.MemoCollector()
        self._environment: Mapping[str, str] = {}
        self._import_output = b""
        self._config_file: tuple[object, ...] = ()
        self._unfit = self._load() if _is_tested() else "ansible_version"
        type_checks.settle()
        sys.path_importer_cache.clear()  # or each run would, and copy pages as it frees them

    def before_fork(self) -> None:
        self._collector.catch_up()

    def get_ready(self, channel: socket.socket) -> recorder.Run:
        if self._unfit:
            return functools.partial(_run_cold, self._unfit)
        from trimtab.engine.warm.recording import ForkedPlay

        play = ForkedPlay(channel)

        def run(recording: recorder.Recording) -> Exit:
            if reason := self._misfit(recording):
                play.dismiss()
                return _run_cold(reason, recording)
            return play.record(recording, self._import_output)

        return run

    def _load(self) -> str | None:
        folder = scratch.create()
        try:
            with self._inside_specimen(folder):
                importlib.import_module("ansible.cli.playbook")
                importlib.import_module("trimtab.engine.warm.recording")
                importlib.import_module("trimtab.engine.reach.hooks").install()
                importlib.import_module("trimtab.engine.warm.accelerators").install()
                self._config_file = _config_file()
            return "configuration" if _depends_on(folder) else None
        except (Exception, SystemExit):
            # Ansible will meet the same trouble in each run, and report it there.
            print(f"The warm engine runs cold:\n{traceback.format_exc()}", file=sys.stderr)
            return "start_up"
        finally:
            scratch.remove(folder)

    @contextlib.contextmanager
    def _inside_specimen(self, folder: Path) -> Iterator[None]:
        job = Job("specimen", folder / "job", Playbook(folder / "none.yml"))
        config = recorder.configure(job, folder)
        self._environment = config.env
        environment, streams = dict(os.environ), [os.dup(number) for number in range(3)]
        terminal, inside = open_terminal()
        for number in range(3):
            os.dup2(inside, number)
        reopen_standard_streams()
        os.environ.update(config.env)
        try:
            with contextlib.chdir(config.cwd):
                yield
        finally:
            os.environ.clear()
            os.environ.update(environment)
            while select.select([terminal], [], [], 0.01)[0]:
                self._import_output += os.read(terminal, 2**16)
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
            for descriptor in (*streams, terminal, inside):
                os.close(descriptor)

    def _misfit(self, recording: recorder.Recording) -> str | None:
        changed = {name for name, _ in recording.config.env.items() ^ self._environment.items()}
        if any(READ_AT_START.match(name) for name in changed - PER_JOB_SETTINGS.keys()):
            return "configuration"
        if Path(recording.config.cwd, "ansible.cfg").exists():
            return "configuration"
        return None if _config_file() == self._config_file else "configuration"


def _run_cold(reason: str, recording: recorder.Recording) -> Exit:
    return dataclasses.replace(cold.run(recording), ordinary_path={reason: 1})


def _is_tested() -> bool:
    def release(package: str) -> str:
        return ".".join(importlib.metadata.version(package).split(".")[:2])

    try:
        return (
            release("ansible-core") in TESTED_CORES and release("ansible-runner") in TESTED_RUNNERS
        )
    except importlib.metadata.PackageNotFoundError:
        return False


def _config_file() -> tuple[object, ...]:
    """The files that Ansible would take its settings from now, with their content."""
    given = os.path.expandvars(os.environ.get("ANSIBLE_CONFIG", "/"))
    candidates = (given, f"{given}/ansible.cfg", "~/.ansible.cfg", "/etc/ansible/ansible.cfg")
    found: list[object] = []
    for candidate in filter(lambda path: path.startswith(("/", "~")), candidates):
        with contextlib.suppress(OSError, RuntimeError):
            found.append((candidate, Path(candidate).expanduser().read_bytes()))
    return tuple(found)


def _depends_on(folder: Path) -> bool:
    """Whether a setting holds a relative path, which each job would resolve differently."""
    from ansible import constants

    shared = constants.config.get_configuration_definitions().keys() - PER_JOB_SETTINGS.values()
    # The command line names the inventory, and `layout` has copied it.
    shared.discard("DEFAULT_HOST_LIST")
    return any(str(folder) in str(getattr(constants, name, "")) for name in shared)

"""Does what `ansible_runner.Runner.run` does, for a play that is forked and not started afresh.

The play's output goes through ansible-runner's own parser and event writer. Only pexpect is gone,
with its sleeps.
"""

import codecs
import contextlib
import json
import os
import select
import signal
import socket
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from ansible_runner import Runner

from trimtab.engine.interface import Exit
from trimtab.engine.jobs import extravars, output, processes
from trimtab.engine.jobs.recorder import Recording
from trimtab.engine.names import guard
from trimtab.engine.warm import ordinary_path, play
from trimtab.engine.warm.descriptors import open_terminal


class _Launch(NamedTuple):
    command: list[str]
    environment: dict[str, str]
    directory: str
    umask: int
    guards_names: bool


class ForkedPlay:
    """The play's process, which is forked before there is a job."""

    def __init__(self, channel: socket.socket) -> None:
        ordinary_path.start_counting()
        self._code = 0
        self._code_reader, code_writer = os.pipe()
        self._terminal, inside = open_terminal()

        def become_play(receive: Callable[[], _Launch]) -> int:
            os.close(self._terminal)
            channel.close()
            os.login_tty(inside)
            signal.signal(signal.SIGHUP, signal.SIG_IGN)  # as ansible-runner has it
            play_pid, launch = os.getpid(), receive()
            os.umask(launch.umask)
            if launch.guards_names:
                guard.install()
            code = play.main(launch.command, launch.environment, launch.directory)
            if os.getpid() == play_pid:  # a plugin's fork that calls `sys.exit` also ends up here
                # Sooner than the exit status, which comes once the kernel has freed all memory.
                os.write(code_writer, bytes([code % 256]))
            return code

        self._process = processes.Standby(become_play)
        os.close(inside)

    def dismiss(self) -> None:
        self._process.dismiss()

    def record(self, recording: Recording, import_output: bytes) -> Exit:
        """Run the job. `import_output` is what Ansible printed as the fork server imported it."""
        config = recording.config
        artifacts = Path(config.artifact_dir)
        (artifacts / "job_events").mkdir(exist_ok=True)
        mark = output.issue_mark(artifacts)
        guards_names = extravars.need_guard(recording.job.variables)
        self._process.give(
            _Launch(config.command, config.env, config.cwd, recording.task_umask, guards_names)
        )

        runner = Runner(config, event_handler=recording.forward)
        runner.status_callback("starting")
        command = {"command": config.command, "cwd": config.cwd, "env": config.env}
        (artifacts / "command").write_text(json.dumps(command))
        (artifacts / "stderr").touch()
        runner.status_callback("running")
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        with (artifacts / "stdout").open("w", encoding="utf-8", newline="") as stdout:
            events = output.EventParser(
                mark,
                stdout,
                runner.event_callback,
                suppress_ansible_output=True,
            )
            events.write(decoder.decode(import_output))
            for chunk in self._output():
                events.write(decoder.decode(chunk))
            events.close()
        runner.status_callback("failed" if self._code else "successful")
        return Exit(self._code, ordinary_path=ordinary_path.totals())

    def _output(self) -> Iterator[bytes]:
        """Give all that the play prints, and then set its code. Its orphans are not waited for."""
        pid, exits = self._process.pid, processes.ChildExits()
        sources = [self._terminal, self._code_reader, exits.fileno()]
        ended = exits.reap()
        while pid not in ended:
            ready, _, _ = select.select(sources, [], [])
            if self._code_reader in ready:
                ended = {pid: os.read(self._code_reader, 1)[0]}
            elif self._terminal not in ready:
                ended = exits.reap()
            elif chunk := self._read():
                yield chunk
            else:
                sources.remove(self._terminal)
        self._code = ended[pid]
        os.set_blocking(self._terminal, False)
        yield from iter(self._read, b"")

    def _read(self) -> bytes:
        with contextlib.suppress(OSError):  # how a terminal says that nothing is left
            return os.read(self._terminal, 2**16)
        return b""

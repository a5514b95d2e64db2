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
from collections.abc import Iterator
from pathlib import Path

from ansible_runner import Runner

from trimtab.engine.interface import Exit
from trimtab.engine.jobs import extravars, output, processes
from trimtab.engine.jobs.recorder import Recording
from trimtab.engine.names import guard
from trimtab.engine.warm import ordinary_path, play
from trimtab.engine.warm.descriptors import open_terminal


def run(recording: Recording, import_output: bytes) -> Exit:
    """Run the job. `import_output` is what Ansible printed while the fork server imported it."""
    config = recording.config
    artifacts = Path(config.artifact_dir)
    (artifacts / "job_events").mkdir(exist_ok=True)
    mark = output.issue_mark(artifacts)
    ordinary_path.start_counting()
    code_reader, code_writer = os.pipe()
    terminal, inside = open_terminal()

    def become_play() -> int:
        os.close(terminal)
        recording.channel.close()
        os.login_tty(inside)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # as ansible-runner has it
        os.umask(recording.task_umask)
        play_pid = os.getpid()
        if extravars.need_guard(recording.job.variables):
            guard.install()
        code = play.main(config.command, config.env, config.cwd)
        if os.getpid() == play_pid:  # a plugin's fork that calls `sys.exit` also ends up here
            # Sooner than the exit status, which comes once the kernel has freed all memory.
            os.write(code_writer, bytes([code % 256]))
        return code

    pid = processes.fork(become_play)
    os.close(inside)

    runner = Runner(config, event_handler=recording.forward)
    runner.status_callback("starting")
    command = {"command": config.command, "cwd": config.cwd, "env": config.env}
    (artifacts / "command").write_text(json.dumps(command))
    (artifacts / "stderr").touch()
    runner.status_callback("running")
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    child = _Child(pid, terminal, code_reader)
    with (artifacts / "stdout").open("w", encoding="utf-8", newline="") as stdout:
        events = output.EventParser(
            mark,
            stdout,
            runner.event_callback,
            suppress_ansible_output=True,
        )
        events.write(decoder.decode(import_output))
        for chunk in child.output():
            events.write(decoder.decode(chunk))
        events.close()
    runner.status_callback("failed" if child.code else "successful")
    return Exit(child.code, ordinary_path=ordinary_path.totals())


class _Child:
    def __init__(self, pid: int, terminal: int, code_reader: int) -> None:
        self._pid = pid
        self._terminal = terminal
        self._code_reader = code_reader
        self.code = 0

    def output(self) -> Iterator[bytes]:
        """Give all that the play prints, and then set `code`. Its orphans are not waited for."""
        exits = processes.ChildExits()
        sources = [self._terminal, self._code_reader, exits.fileno()]
        ended = exits.reap()
        while self._pid not in ended:
            ready, _, _ = select.select(sources, [], [])
            if self._code_reader in ready:
                ended = {self._pid: os.read(self._code_reader, 1)[0]}
            elif self._terminal not in ready:
                ended = exits.reap()
            elif chunk := self._read():
                yield chunk
            else:
                sources.remove(self._terminal)
        self.code = ended[self._pid]
        os.set_blocking(self._terminal, False)
        yield from iter(self._read, b"")

    def _read(self) -> bytes:
        with contextlib.suppress(OSError):  # how a terminal says that nothing is left
            return os.read(self._terminal, 2**16)
        return b""

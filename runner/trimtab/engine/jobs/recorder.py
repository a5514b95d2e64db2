"""What both engines need of ansible-runner: its configuration, and its events kept in bounds."""

import os
import socket
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ansible_runner import RunnerConfig

from trimtab.engine import wire
from trimtab.engine.interface import Exit, Job
from trimtab.engine.jobs import layout

MAX_FORWARDED_CHARACTERS = 256 * 2**10
"""The runner gets this much of an event's `stdout`. The artifacts keep all of it."""


@dataclass(frozen=True)
class Recording:
    """One job, ready to run."""

    job: Job
    config: Any
    """ansible-runner's `RunnerConfig`: the play's command, environment and working directory."""
    channel: socket.socket
    task_umask: int

    def forward(self, event: dict[str, Any]) -> bool:
        """Send an event to the runner. As ansible-runner's handler, ask for it to be kept."""
        if len(printed := event.get("stdout", "")) > MAX_FORWARDED_CHARACTERS:
            # Not inside a word: the runner could not recognise half of a secret, to mask it.
            kept = printed[:MAX_FORWARDED_CHARACTERS]
            kept = kept[: max(map(kept.rfind, ' "\n')) + 1] or kept
            event = {**event, "stdout": f"{kept} [cut short]"}
        line = wire.encode("event", event)
        if len(line) > wire.MAX_LINE_BYTES:
            line = wire.encode("event", {**event, "event_data": _small_fields(event["event_data"])})
        self.channel.sendall(line)
        return True


Run = Callable[[Recording], Exit]
GetReady = Callable[[socket.socket], Run]
"""Does in the recorder what needs no job yet. It is given the socket for the events."""


def configure(job: Job, scratch: Path) -> Any:
    playbook = layout.prepare(job, scratch, os.environ)
    config = RunnerConfig(
        private_data_dir=str(job.directory),
        ident=job.ident,
        playbook=str(playbook),
        verbosity=max(job.verbosity, 0),
    )
    config.prepare()
    beside_python = Path(sys.executable).with_name("ansible-playbook")
    if beside_python.exists():
        config.command[0] = str(beside_python)
    return config


def _small_fields(data: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if len(wire.encode(key, value)) < 2**16}

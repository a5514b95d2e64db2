"""The lines of JSON that pass between the runner and one job, over the job's own socket.

The runner sends the job. The job answers with `keeper`, any number of `event`, and `exit`.
If its `async` tasks go on after that, the socket stays open until they have ended.
The runner cancels a job by closing its end, so a runner that dies cancels all of its jobs.
A job with a companion has that same talk with it, and tells the runner only `keeper` and `exit`.
It begins when the runner sends the companion's descriptors, which may be long after its fork.
"""

import json
import os
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trimtab.engine.interface import Api, Job, Playbook, Role

MAX_LINE_BYTES = 8 * 2**20
"""No line from a job is longer, which bounds what a task can make the runner hold."""

NOT_RUN = 254
"""ansible-runner's own exit code for a job that did not end by itself."""

READY = b"ready"
"""What the fork server says on its control socket once it takes jobs."""
ALONE, ACCOMPANIED = b"j", b"c"
"""What the runner says there with a job's socket: whether the job has a companion."""

_MOST_DESCRIPTORS = 16


def send_descriptors(sock: socket.socket, descriptors: Sequence[int], kind: bytes = b"d") -> None:
    socket.send_fds(sock, [kind], descriptors)


def receive_descriptors(sock: socket.socket) -> tuple[bytes, list[int]]:
    """Give nothing if the other side has left."""
    try:
        kind, descriptors, _, _ = socket.recv_fds(sock, 1, _MOST_DESCRIPTORS)
    except ConnectionError:
        return b"", []
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return kind, descriptors


def encode(kind: str, body: object) -> bytes:
    return json.dumps([kind, body]).encode() + b"\n"


def decode(line: bytes) -> tuple[str, Any]:
    """Read a line. One that a killed process left unfinished has the kind `torn`."""
    try:
        kind, body = json.loads(line)
    except ValueError:
        return "torn", None
    return kind, body


def encode_job(job: Job) -> bytes:
    return encode(
        "role" if isinstance(job.content, Role) else "playbook",
        {
            "ident": job.ident,
            "directory": str(job.directory.absolute()),
            "content": str(job.content.path.absolute()),
            "variables": dict(job.variables),
            "environment": dict(job.environment),
            "api": job.api,
            "verbosity": job.verbosity,
            "arguments": job.arguments,
        },
    )


def decode_job(line: bytes) -> Job | None:
    """Read a job, or give None if the runner left before it had sent all of it."""
    kind, body = decode(line)
    if kind == "torn":
        return None
    content = Path(body["content"])
    return Job(
        ident=body["ident"],
        directory=Path(body["directory"]),
        content=Role(content) if kind == "role" else Playbook(content),
        variables=body["variables"],
        environment=body["environment"],
        api=body["api"] and Api(*body["api"]),
        verbosity=body["verbosity"],
        arguments=tuple(body["arguments"]),
    )

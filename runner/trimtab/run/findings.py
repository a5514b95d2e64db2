"""How the play tells the run's process of the secrets in its variables, and of what it goes by.

It appends to a file in memory, before it starts the task that could show one. An event would not
do: it is kept on disk, and that task's request to the proxy could overtake it.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress

from trimtab.run.masking import Findings


class FindingsFile:
    """It lasts as long as the process."""

    def __init__(self, variable: str) -> None:
        descriptor = os.memfd_create("findings")
        self.environment = {variable: f"/proc/{os.getpid()}/fd/{descriptor}"}
        self._file, self._unfinished = os.fdopen(descriptor, "rb", buffering=0), b""

    def read(self) -> Iterator[Findings]:
        """Yield what has been added since the last call."""
        *lines, self._unfinished = (self._unfinished + self._file.readall()).split(b"\n")
        for line in lines:
            with suppress(ValueError):
                yield json.loads(line)

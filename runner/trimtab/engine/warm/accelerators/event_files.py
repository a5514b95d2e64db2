"""Has ansible-runner write each event's file in one piece.

`json.dump` encodes in Python and writes token by token. Safe because `json.dumps` gives the same
text.
"""

import json
from types import SimpleNamespace
from typing import IO, Any

from ansible_runner import runner

from trimtab.engine.patching import require_use


def install() -> None:
    require_use(runner.Runner.event_callback, "json", "dump")
    runner.json = SimpleNamespace(**{**vars(json), "dump": _dump})


def _dump(value: Any, file: IO[str], **options: Any) -> None:
    file.write(json.dumps(value, **options))

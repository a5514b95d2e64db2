"""Edits a YAML file as data, and makes sure that the new text means just that."""

import copy
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from trimtab.errors import TrimtabError
from trimtab.tools.check.documents import UnreadableError, parse_manifests
from trimtab.tools.check.findings import Place
from trimtab.tools.editing.changes import Changes
from trimtab.tools.editing.splicing import same, spliced


@contextmanager
def editing(changes: Changes, file: Path) -> Iterator[list[Any]]:
    """Yield the file's documents, to be changed in place."""
    text = changes.text_of(file)
    old = parse_manifests(text, Place(file))
    yield (new := copy.deepcopy(old))
    if same(old, new):
        return
    if file.suffix == ".json":
        changes.edit(file, f"{json.dumps(new[0], indent=2, ensure_ascii=False)}\n")
        return
    with suppress(UnreadableError, ValueError, yaml.YAMLError):
        if same(parse_manifests(text := spliced(text, old, new), Place(file)), new):
            changes.edit(file, text)
            return
    raise TrimtabError(
        f"Nothing was written. {file} cannot be edited without changing its other parts. "
        "Write out its YAML anchors, and give each key once and on a line of its own."
    )

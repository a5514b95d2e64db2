"""Remembers the parsed form of playbooks, task files and variable files.

Safe because each file is still read, the key holds its name and content, and each use gets a copy.
Left out is whatever is secret or belongs to one run (vaulted text, and files in the run's own
folders), and any file that draws a warning, so that the warning comes every time.
"""

import os
import pickle
from pathlib import Path
from typing import Any

from ansible.parsing.dataloader import DataLoader

from trimtab.engine.patching import CORE, around
from trimtab.engine.warm import memo
from trimtab.engine.warm.accelerators import quiet


def install() -> None:
    around(DataLoader, "load")(_load)


def _load(
    original: Any,
    loader: Any,
    data: Any,
    file_name: str | None = None,
    show_content: bool = True,
    json_only: bool = False,
) -> Any:
    if file_name is None:
        return original(loader, data, show_content=show_content, json_only=json_only)
    if not (show_content and _is_shareable(data, str(file_name))):
        return original(loader, data, file_name, show_content, json_only)
    key = memo.key("yaml", data, file_name, json_only, _tags(data))
    if known := memo.get(key):
        return pickle.loads(known)
    parsed, was_quiet = quiet.attempt(
        lambda: original(loader, data, file_name, show_content, json_only)
    )
    if was_quiet:
        memo.put(key, pickle.dumps(parsed))
    return parsed


def _is_shareable(data: Any, file_name: str) -> bool:
    if not isinstance(data, str) or not file_name.startswith("/"):
        return False
    if "!vault" in data or "__ansible_vault" in data or "Encrypted" in _tags(data):
        return False
    run_directory = Path(os.environ["AWX_ISOLATED_DATA_DIR"]).parents[1]
    return not file_name.startswith((f"{run_directory}/", f"{os.environ['TMPDIR']}/"))


def _tags(data: str) -> str:
    """From 2.19 a text carries where it came from and whether it is trusted as a template."""
    if CORE < (2, 19):
        return ""
    from ansible.module_utils._internal._datatag import AnsibleTagHelper

    return str(sorted(map(repr, AnsibleTagHelper.tags(data))))

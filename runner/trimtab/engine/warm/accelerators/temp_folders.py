"""Makes and removes a task's temporary folder directly, where Ansible starts two shells for each.

Safe because it applies only where those shells would run here, as this user, and because any
trouble is left to them, to be reported in Ansible's words.
"""

import contextlib
import os
import shutil
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

from trimtab.engine.patching import around
from trimtab.engine.warm.accelerators.direct_modules import why_not_local


def install() -> None:
    around(ActionBase, "_make_tmp_path")(_make)
    around(ActionBase, "_remove_tmp_path")(_remove)


def _make(original: Any, action: Any, *args: Any, **options: Any) -> Any:
    if not why_not_local(action):
        shell = action._connection._shell
        parent = str(action.get_shell_option("remote_tmp", default="~/.ansible/tmp"))
        if parent == os.environ["TMPDIR"]:  # any other may need a shell to expand it
            folder = Path(parent, shell._generate_temp_dir_name())
            with contextlib.suppress(OSError):
                folder.mkdir(mode=0o700)
                action._cleanup_remote_tmp = True
                shell.tmpdir = f"{folder}/"
                return shell.tmpdir
    return original(action, *args, **options)


def _remove(original: Any, action: Any, tmp_path: str | None, force: bool = False) -> None:
    shell = action._connection._shell
    folder = tmp_path or shell.tmpdir
    if action._should_remove_tmp_path(folder) and not why_not_local(action):
        try:
            Path(folder).rmdir()  # most tasks never use theirs
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)
        if not os.path.lexists(folder):
            shell.tmpdir = None
            return
    original(action, tmp_path, force)

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Send a module the sources that are on the control machine.

Unless `remote_src` says where they are, the module is tried first and names the paths that its host
lacks. So a path that exists there keeps its meaning, and such a task costs nothing extra.
"""

from __future__ import annotations

import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleActionFail, AnsibleError
from ansible.module_utils.common.validation import check_type_list, check_type_path
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.action import ActionBase

from ..module_utils._manifests.shipment import ARCHIVE, NOT_FOUND, PATH_OPTIONS
from ._source_files import files_of

_MOST_MIB = 256

Found = dict[tuple[str, int], Path]
"""Where on the control machine an option's entry is, by the option and the position in it."""


class ShippingAction(ActionBase):
    _supports_check_mode = True
    _supports_async = True

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = super().run(tmp, task_vars)
        is_async = bool(self._task.async_val and not self._connection.has_native_async)

        def execute(arguments: Mapping[str, Any]) -> dict[str, Any]:
            options = {"module_args": dict(arguments), "task_vars": task_vars}
            return dict(self._execute_module(**options, wrap_async=is_async))

        try:
            given = self._task.args.get("remote_src")
            if given is not None and not boolean(given, strict=False):
                outcome = execute(self._ship(self._find_all()))
            else:
                outcome = execute(self._task.args)
                if given is None and (found := self._find(outcome.get(NOT_FOUND) or {})):
                    outcome = execute(self._ship(found))
        finally:
            if not is_async:  # Otherwise the job removes it when it ends.
                self._remove_tmp_path(self._connection._shell.tmpdir)
        outcome.pop(NOT_FOUND, None)
        return result | outcome

    def _paths(self, option: str) -> list[Any]:
        try:
            return list(check_type_list(self._task.args.get(option) or []))
        except TypeError:  # The module says what is wrong with it.
            return []

    def _find(self, positions: Mapping[str, Any]) -> Found:
        """Look paths up as `copy` does: in the role's and the playbook's `files`, and beside it."""
        found = {}
        for option in PATH_OPTIONS:
            for index, given in enumerate(self._paths(option)):
                if index in positions.get(option, ()) and _may_be_a_path(given):
                    try:
                        path = Path(self._find_needle("files", check_type_path(given)))
                    except AnsibleError:
                        continue
                    # A file keeps its own name, which may hold a run level.
                    found[option, index] = (
                        path.resolve() if path.is_dir() else path.parent.resolve() / path.name
                    )
        return found

    def _find_all(self) -> Found:
        found = self._find({option: range(len(self._paths(option))) for option in PATH_OPTIONS})
        for option in PATH_OPTIONS:
            for index, given in enumerate(self._paths(option)):
                if _may_be_a_path(given) and (option, index) not in found:
                    raise AnsibleActionFail(
                        f"{option}: {given}: no such file or folder on the control machine. If it "
                        "is on the host that runs the module, leave remote_src out"
                    )
        return found

    def _ship(self, found: Found) -> dict[str, Any]:
        """Send what was found, and return the task's arguments with their paths changed to suit."""
        arguments = dict(self._task.args)
        if not found:
            return arguments
        shell = self._connection._shell
        folder = shell.tmpdir or self._make_tmp_path()
        remote = shell.join_path(folder, ARCHIVE)
        with tempfile.NamedTemporaryFile(dir=constants.DEFAULT_LOCAL_TMP) as local:
            try:
                self._pack(local.name, found)
            except OSError as error:
                message = f"{error.filename}, on the control machine: {error.strerror}"
                raise AnsibleActionFail(message) from None
            self._transfer_file(local.name, remote)
        self._fixup_perms2((folder, remote))
        for option in {option for option, position in found}:
            arguments[option] = [
                f"{remote}{found[option, index]}" if (option, index) in found else given
                for index, given in enumerate(self._paths(option))
            ]
        return arguments

    def _pack(self, target: str, found: Found) -> None:
        files = sorted({file for path in found.values() for file in files_of(path)})
        if sum(file.stat().st_size for file in files) > _MOST_MIB << 20:
            names = ", ".join(map(str, found.values()))
            raise AnsibleActionFail(f"{names}: more than {_MOST_MIB} MiB to send to the host")
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for file in files:
                plain = file if file.is_dir() else self._loader.get_real_file(str(file))
                try:
                    archive.write(plain, file)
                finally:
                    self._loader.cleanup_tmp_file(plain)  # If Vault decrypted it.


def _may_be_a_path(given: Any) -> bool:
    """Rule out URLs, and a manifest in the wrong option, which no message may quote."""
    return (
        isinstance(given, str)
        and bool(given.strip())
        and not any(sign in given for sign in ("://", "\n", "kind:", 'kind":', "kind':"))
    )

"""Calls known modules in a fork, in place of packing each into a script for a new interpreter.

Ansible's `_execute_module` still prepares the arguments and reads the answer, and both still travel
as JSON. Only the step between is replaced, and only where the ordinary one would start this very
interpreter, on this machine, as this user.
"""

import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.executor import module_common
from ansible.executor.interpreter_discovery import InterpreterDiscoveryRequiredError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from trimtab.engine.origins import name_at
from trimtab.engine.patching import CORE, around, require
from trimtab.engine.warm import ordinary_path, settings
from trimtab.engine.warm.accelerators import known, late_fork, module_host
from trimtab.model.plugin_names import is_listed

_PROFILE = "legacy"
_SHELL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_REPLACED_STEPS = ("_is_pipelining_enabled", "_configure_module", "_low_level_execute_command")


class _Ordinary(Exception):
    """The reason why a module must take the ordinary path."""


def install() -> None:
    require(ActionBase, *_REPLACED_STEPS)
    around(ActionBase, "_execute_module")(_execute_module)


def _execute_module(
    original: Any, action: Any, module_name: str | None = None, *args: Any, **options: Any
) -> Any:
    call = None
    try:
        if args:
            raise _Ordinary("module")
        call = _DirectCall(action, module_name or action._task.action, options)
    except _Ordinary as reason:
        ordinary_path.count(str(reason))
    if call is None:  # outside the handler, or Ansible would report our exception as a cause
        return original(action, module_name, *args, **options)
    vars(action).update(zip(_REPLACED_STEPS, call.steps(), strict=True))
    try:
        return original(action, module_name, **options)
    finally:
        for step in _REPLACED_STEPS:
            delattr(action, step)


class _DirectCall:
    def __init__(self, action: Any, name: str, options: dict[str, Any]) -> None:
        self._action = action
        task, variables = action._task, options.get("task_vars") or {}
        if task.delegate_to:
            variables = variables.get("ansible_delegated_vars", {}).get(task.delegate_to, {})
        _check_transport(action, options)
        found = action._shared_loader_obj.module_loader.find_plugin_with_context(
            name, "", collection_list=task.collections
        )
        self._path = str(found.plugin_resolved_path or "")
        full_name = name_at(self._path)
        self._resident = full_name in known.RESIDENT_MODULES
        if not (self._resident or is_listed(full_name, known.ONE_SHOT_MODULES)):
            raise _Ordinary("module")
        source = Path(self._path).read_bytes()
        if b"serialization_profile" in source:
            raise _Ordinary("module")
        self._shebang = _shebang(action, source, variables)
        self._environment = _environment(action)
        self._arguments = ""

    def steps(self) -> tuple[Any, ...]:
        return lambda *_, **__: True, self._configure, self._execute

    def _configure(self, module_name: str, module_args: Any, task_vars: Any) -> Any:
        self._arguments = _encode(module_name, {"ANSIBLE_MODULE_ARGS": module_args})
        if CORE < (2, 19):
            return "new", self._shebang, b"", self._path
        built = module_common._BuiltModule(
            b_module_data=b"",
            module_style="new",
            shebang=self._shebang,
            serialization_profile=_PROFILE,
        )
        return built, self._path

    def _execute(self, *_: Any, **__: Any) -> dict[str, Any]:
        request = module_host.Request(
            module=module_common._get_ansible_module_fqn(self._path),
            arguments=self._arguments,
            profile=_PROFILE,
            directory=str(self._action._loader.get_basedir()),
            secrets=_secrets_in(self._arguments),
        )
        stays = self._resident and late_fork.is_inline()
        code, stdout, stderr = module_host.run(request, self._environment, stays)
        return {
            "rc": code,
            "stdout": stdout,
            "stdout_lines": stdout.splitlines(),
            "stderr": stderr,
            "stderr_lines": stderr.splitlines(),
        }


def _secrets_in(arguments: str) -> frozenset[str] | None:
    secrets = getattr(module_common, "_secrets", None)
    return secrets._secret_masker.secrets_in_json(arguments) if secrets else None


def why_not_local(action: Any) -> str | None:
    """Say why this process cannot stand in for the shell that the action would start."""
    connection = action._connection
    if action._task.async_val:
        return "async"
    if connection.become:
        return "become"
    if not known.is_known("connection", connection):
        return "connection"
    if (
        not known.is_known("shell", connection._shell)
        or action._play_context.executable != "/bin/sh"
    ):
        return "shell"
    if Display().verbosity > 2 or constants.DEFAULT_KEEP_REMOTE_FILES or constants.DEFAULT_DEBUG:
        return "debugging"  # the user asked to see the ordinary steps
    return None


def _check_transport(action: Any, options: dict[str, Any]) -> None:
    if reason := why_not_local(action):
        raise _Ordinary(reason)
    if constants.config.get_config_value(
        "PYTHON_MODULE_RLIMIT_NOFILE", variables=options.get("task_vars")
    ):
        raise _Ordinary("interpreter")


def _shebang(action: Any, source: bytes, variables: Any) -> str:
    written, arguments = module_common._extract_interpreter(source.partition(b"\n")[0])
    try:
        shebang, _ = module_common._get_shebang(
            written or "/usr/bin/python", variables, action._templar, arguments
        )
        python = Path(shebang.removeprefix("#!"))
        # Every virtual environment links to the same file, so the folder must match too.
        if python.parent == Path(sys.executable).parent and python.samefile(sys.executable):
            return str(shebang)
    except (InterpreterDiscoveryRequiredError, OSError):
        pass
    raise _Ordinary("interpreter")


def _environment(action: Any) -> dict[str, str]:
    given: dict[Any, Any] = {}
    action._compute_environment_string(given)
    environment = {"".join(str(name)): "".join(str(value)) for name, value in given.items()}
    for name, value in environment.items():
        needs_new_process = settings.READ_AT_START.match(name) and os.environ.get(name) != value
        if needs_new_process or not _SHELL_NAME.fullmatch(name) or "\0" in value:
            raise _Ordinary("environment")
    return environment


if CORE >= (2, 19):
    from ansible.errors import AnsibleError
    from ansible.module_utils.common.json import Direction, get_module_encoder

    def _encode(module_name: str, parameters: Any) -> str:
        encoder = get_module_encoder(_PROFILE, Direction.CONTROLLER_TO_MODULE)
        try:
            return json.dumps(parameters, cls=encoder)
        except TypeError as error:
            message = f"Failed to serialize arguments for the {module_name!r} module."
            raise AnsibleError(message) from error

else:
    from ansible.errors import AnsibleError
    from ansible.module_utils.common.json import AnsibleJSONEncoder

    def _encode(module_name: str, parameters: Any) -> str:
        try:
            return json.dumps(parameters, cls=AnsibleJSONEncoder, vault_to_text=True)
        except TypeError as error:
            message = f"Unable to pass options to module, they must be JSON serializable: {error}"
            raise AnsibleError(message) from error

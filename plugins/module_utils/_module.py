# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The entry point that all modules share: options in, one function, a result or a failure out."""

from __future__ import annotations

import gc
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ._apply.changes import Change, report
from ._kube.client import Client
from ._kube.connection import connect, connection_options
from ._rules.errors import Error

# These may hold Secrets or credentials. `no_log` would star out each of their words, such as
# "default" or "Secret", wherever it appears in the result.
_NOT_ECHOED = ("chart", "definition", "kubeconfig", "values")


class _DiscreetModule(AnsibleModule):
    """Keeps manifests and inline credentials out of the system log and of verbose output."""

    def log(self, msg: str, log_args: Any = None) -> None:
        super().log(msg.partition(" with ")[0] if msg.startswith("Invoked with") else msg)

    def exit_json(self, **result: Any) -> None:
        self._forget_private_arguments()
        super().exit_json(**result)

    def fail_json(self, msg: str, **result: Any) -> None:
        self._forget_private_arguments()
        super().fail_json(msg=msg, **result)

    def _forget_private_arguments(self) -> None:
        params = getattr(self, "params", {})
        for name in _NOT_ECHOED:
            if params.get(name):
                params[name] = "NOT_LOGGING_PARAMETER"
        if ":" in str(params.get("src")):  # A manifest, given where a path belongs.
            params["src"] = "NOT_LOGGING_PARAMETER"


class Task:
    """One call of a module. Whatever is added to `changes` is reported, after a failure too."""

    def __init__(self, module: Any) -> None:
        self.module = module
        self.params: dict[str, Any] = module.params
        self.check_mode: bool = module.check_mode
        self.changes: list[Change] = []
        self.reported: dict[str, Any] = {}  # Further parts of the result, after a failure too.

    @cached_property
    def client(self) -> Client:
        return connect(self.params)

    def warn(self, message: str) -> None:
        self.module.warn(message)

    def finish(self) -> dict[str, Any]:
        """Let go of the cluster, and return the part of the result that every module shares."""
        if "client" in vars(self):
            self.client.close()
            for warning in list(self.client.warnings):
                self.warn(warning)
        # The summary callback must not count a forecast as a change that was made.
        forecast = {"check_mode": True} if self.check_mode else {}
        return report(self.changes, with_diff=self.module._diff) | forecast | self.reported


def run_module(
    action: Callable[[Task], Mapping[str, Any]],
    options: Mapping[str, Any],
    *,
    connects: bool = True,
    **constraints: Any,
) -> None:
    """Run `action` as a module with check mode. `constraints` are AnsibleModule's.

    The result is `changed`, `objects` and `diff` from `task.changes`, overlaid with what `action`
    returns, or with the details of the `Error` that it raises.
    """
    gc.freeze()  # What was imported stays, so the collector need not go through it again.
    spec = {**(connection_options() if connects else {}), **options}
    module = _DiscreetModule(argument_spec=spec, supports_check_mode=True, **constraints)
    task = Task(module)
    try:
        result = action(task)
    except Error as error:
        module.fail_json(str(error), **{**task.finish(), **error.details})
    else:
        module.exit_json(**{**task.finish(), **result})

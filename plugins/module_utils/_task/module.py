# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The entry point that all modules share: options in, one function, a result or a failure out."""

from __future__ import annotations

import gc
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .._kube.connection import connection_options
from .._rules.errors import Error, InputWarning
from .task import NOT_ECHOED, Task

_MOST_INPUT_WARNINGS = 20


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
        for name in NOT_ECHOED:
            if params.get(name):
                params[name] = "NOT_LOGGING_PARAMETER"
        if ":" in str(params.get("src")):  # A manifest, given where a path belongs.
            params["src"] = "NOT_LOGGING_PARAMETER"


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
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InputWarning)
        try:
            outcome, failed = action(task), False
        except Error as error:
            outcome, failed = {"msg": str(error), **error.details}, True
    doubts = dict.fromkeys(str(each.message) for each in caught if each.category is InputWarning)
    for doubt in list(doubts)[:_MOST_INPUT_WARNINGS]:
        task.warn(doubt)
    (module.fail_json if failed else module.exit_json)(**task.finish(outcome))

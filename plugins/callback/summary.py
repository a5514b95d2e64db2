# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Ends a playbook with what changed in the cluster, what failed, and why."""

from __future__ import annotations

DOCUMENTATION = r"""
name: summary
type: aggregate
short_description: Sum up a playbook's changes to Kubernetes objects, and its failures
version_added: 0.1.0
author: The Trimtab maintainers (!UNKNOWN)
description:
  - After the recap, lists each object that this collection's modules changed, whether each failure
    was ignored, rescued or fatal, and the diagnosis of each rollout that failed.
  - Of a task under C(no_log), only its name and place are shown.
requirements:
  - Enable it with C(callbacks_enabled) or E(ANSIBLE_CALLBACKS_ENABLED).
options:
  json_file:
    description: Also write the summary to this file, as JSON that only its owner may read.
    type: path
    env:
      - name: TRIMTAB_SUMMARY_JSON
    ini:
      - section: callback_trimtab_summary
        key: json_file
"""

EXAMPLES = r"""
# ansible.cfg
# [defaults]
# callbacks_enabled = trimtab.k8s.summary
#
# [callback_trimtab_summary]
# json_file = summary.json
"""

import json
import os
from pathlib import Path
from typing import Any

from ansible import context
from ansible.plugins.callback import CallbackBase

from ..plugin_utils._failures import Failure, Handling, Ledger, Rescues, message_of, place_of
from ..plugin_utils._summary import Summary, as_text


def _parts(result: Any) -> tuple[str, Any, Any]:
    """Return a result's host, task and data. ansible-core 2.19 gave them public names."""
    if hasattr(result, "result"):
        return result.host.get_name(), result.task, result.result
    return result._host.get_name(), result._task, result._result


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "trimtab.k8s.summary"
    CALLBACK_NEEDS_ENABLED = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._summary, self._ledger, self._rescues = Summary(), Ledger(), Rescues()
        self._check_mode = bool(context.CLIARGS.get("check"))
        self._failed_items: dict[tuple[str, str], list[Any]] = {}

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._ledger.play_started()

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        for pair in self._rescues.announced(task):
            self._ledger.rescued(*pair)

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        for pair in self._rescues.started(host.get_name(), task):
            self._ledger.rescued(*pair)
        self._ledger.task_started(host.get_name())

    def v2_runner_on_ok(self, result: Any) -> None:
        self._collect(result)

    def v2_runner_retry(self, result: Any) -> None:
        self._collect(result, is_final=False)

    def v2_runner_item_on_ok(self, result: Any) -> None:
        self._collect(result)

    def v2_runner_item_on_failed(self, result: Any) -> None:
        self._collect(result)
        host, task, data = _parts(result)
        # Another callback may have taken the items out of the loop's own result by then.
        self._failed_items.setdefault((host, task._uuid), []).append({**data, "failed": True})

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._collect(result)
        host, task = _parts(result)[:2]
        failure = self._failure(result, "ignored" if ignore_errors else "fatal")
        self._ledger.failed(failure, str(task._uuid))
        if not ignore_errors:
            self._rescues.failed(host, task)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._ledger.unreachable(self._failure(result, "fatal"), str(_parts(result)[1]._uuid))

    def v2_playbook_on_stats(self, stats: Any) -> None:
        # A callback is not told the exit code, so the ledger's own classes stand.
        failures = self._ledger.settle(succeeded=False, dark=stats.dark)
        report = self._summary.as_data(failures, check_mode=self._check_mode)
        self._display.banner("TRIMTAB SUMMARY")
        self._display.display(as_text(report))
        if path := self.get_option("json_file"):
            try:
                Path(path).parent.mkdir(parents=True, exist_ok=True)
                descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
                with os.fdopen(descriptor, "w", encoding="utf-8") as file:
                    json.dump(report, file, indent=2)
            except OSError as error:
                self._display.warning(f"Cannot write the summary to {path}: {error.strerror}")

    def _collect(self, result: Any, *, is_final: bool = True) -> None:
        host, task, data = _parts(result)
        if self._check_mode or not data.get("check_mode"):
            self._summary.add(host, task.get_name(), data, with_diagnoses=is_final)

    def _failure(self, result: Any, handling: Handling) -> Failure:
        host, task, data = _parts(result)
        if items := self._failed_items.pop((host, task._uuid), None):
            data = {**data, "results": items}
        file, line = place_of(task.get_path())
        return Failure(task.get_name(), file, line, host, message_of(data), handling)

#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Ask the runner to reconcile a resource again."""

from __future__ import annotations

DOCUMENTATION = r"""
module: requeue_after
short_description: Reconcile the resource again after a delay
version_added: 0.1.0
author: The Trimtab maintainers (!UNKNOWN)
description:
  - Asks the runner to run again for the resource being reconciled. The play goes on; follow this
    task with M(ansible.builtin.meta) to end it.
  - In a finalizer's run, the finalizer stays, so a role can poll until its cleanup is done.
options:
  time:
    description: The delay, as a Go duration such as V(30s), V(1.5h) or V(2m30s).
    type: str
    required: true
extends_documentation_fragment:
  - trimtab.k8s.attributes
attributes:
  diff_mode:
    support: N/A
    details: Changes nothing.
"""

EXAMPLES = r"""
- name: Look again in half a minute
  trimtab.k8s.requeue_after:
    time: 30s
"""

RETURN = r"""
period:
  description: The delay, which the runner reads from this result.
  returned: success
  type: str
  sample: 30s
"""

from typing import Any

from ..module_utils._rules.errors import InputError
from ..module_utils._rules.times import parse_duration
from ..module_utils._task.module import run_module
from ..module_utils._task.task import Task


def request(task: Task) -> dict[str, Any]:
    period = task.params["time"].strip()
    try:
        parse_duration(period)
    except ValueError as error:
        raise InputError(f"time: {error}") from None
    if period.startswith("-"):
        raise InputError(f"time: {period!r} is negative. Give a delay such as 30s, 5m or 1h30m")
    return {"period": period}


def main() -> None:
    run_module(request, {"time": {"type": "str", "required": True}}, connects=False)


if __name__ == "__main__":
    main()

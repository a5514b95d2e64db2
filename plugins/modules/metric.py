#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Publish a role's own metric through the runner."""

from __future__ import annotations

DOCUMENTATION = r"""
module: metric
short_description: Publish a Prometheus metric from an operator's role
version_added: 0.1.0
author: The Trimtab maintainers (!UNKNOWN)
description:
  - Updates a metric on the runner's metrics endpoint. Its first use registers it.
  - Give one of O(counter), O(gauge), O(histogram) and O(summary), with at most one operation. An
    empty dictionary only registers the metric.
  - Outside an operator's run the task warns and does nothing, so a plain playbook can run the role.
options:
  name:
    description: The metric's name.
    type: str
    required: true
  description:
    description: The metric's help text.
    type: str
    required: true
  counter:
    description: A number that only grows.
    type: dict
    suboptions:
      increment:
        description: Add 1.
        type: bool
      add:
        description: Add this much.
        type: float
  gauge:
    description: A number that goes up and down.
    type: dict
    suboptions:
      set:
        description: Set it to this, which may be 0.
        type: float
      increment:
        description: Add 1.
        type: bool
      decrement:
        description: Subtract 1.
        type: bool
      add:
        description: Add this much.
        type: float
      subtract:
        description: Subtract this much.
        type: float
      set_to_current_time:
        description: Set it to the Unix time.
        type: bool
  histogram:
    description: Observations, counted in buckets.
    type: dict
    suboptions:
      observe:
        description: The value observed.
        type: float
  summary:
    description: Observations, as a count and a sum.
    type: dict
    suboptions:
      observe:
        description: The value observed.
        type: float
extends_documentation_fragment:
  - trimtab.k8s.attributes
attributes:
  diff_mode:
    support: none
"""

EXAMPLES = r"""
- name: Count a backup
  trimtab.k8s.metric:
    name: shop_backups_total
    description: Backups taken
    counter:
      increment: true

- name: Report that no order is waiting
  trimtab.k8s.metric:
    name: shop_orders_waiting
    description: Orders that wait for stock
    gauge:
      set: 0
"""

RETURN = r""" # """

import json
import os
import re
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError

from ansible.module_utils.urls import open_url

from ..module_utils._rules.errors import Error, InputError
from ..module_utils._task.module import run_module
from ..module_utils._task.task import Task

OPERATIONS = {
    "counter": {"increment": "bool", "add": "float"},
    "gauge": {
        "set": "float",
        "increment": "bool",
        "decrement": "bool",
        "add": "float",
        "subtract": "float",
        "set_to_current_time": "bool",
    },
    "histogram": {"observe": "float"},
    "summary": {"observe": "float"},
}


def request_body(params: dict[str, Any]) -> str:
    if not re.fullmatch("[a-zA-Z_:][a-zA-Z0-9_:]*", params["name"]):
        raise InputError(
            f"name: {params['name']!r} is not a metric's name; use letters, digits and _"
        )
    types = [name for name in OPERATIONS if params[name] is not None]
    if len(types) != 1:
        raise InputError(f"Give exactly one of {', '.join(OPERATIONS)}")
    asked = [k for k, value in params[types[0]].items() if value is not None and value is not False]
    if len(asked) > 1:
        raise InputError(f"{types[0]}: give one operation, not {' and '.join(asked)}")
    body = {key: params[key] for key in ("name", "description", *OPERATIONS)}
    try:
        return json.dumps(body, allow_nan=False)
    except ValueError:
        raise InputError(f"{types[0]}.{asked[0]}: must be a finite number") from None


def publish(task: Task) -> dict[str, Any]:
    body, url = request_body(task.params), os.environ.get("TRIMTAB_METRICS_URL")
    if not url:
        task.warn(f"The metric {task.params['name']} is not recorded outside an operator's run.")
        return {}
    if task.check_mode:
        return {"changed": True}
    headers = {
        "Authorization": f"Bearer {os.environ.get('TRIMTAB_METRICS_TOKEN', '')}",
        "Content-Type": "application/json",
    }
    try:
        open_url(
            url, data=body, headers=headers, method="POST", use_proxy=False, use_netrc=False
        ).close()
    except HTTPError as error:
        cause = error.read().decode(errors="replace").strip() or error.reason
        raise Error(f"The runner refused the metric {task.params['name']}: {cause}") from error
    except (OSError, HTTPException) as error:
        raise Error(f"Cannot reach the runner at {url}: {error}") from error
    return {"changed": True}


def main() -> None:
    options: dict[str, Any] = {
        "name": {"type": "str", "required": True},
        "description": {"type": "str", "required": True},
    }
    for name, operations in OPERATIONS.items():
        suboptions = {operation: {"type": type_} for operation, type_ in operations.items()}
        options[name] = {"type": "dict", "options": suboptions}
    run_module(publish, options, connects=False)


if __name__ == "__main__":
    main()

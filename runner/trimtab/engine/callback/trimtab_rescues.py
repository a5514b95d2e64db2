"""Adds to ansible-runner's events what they lack: which failures a `rescue` went on to handle.

The engine loads this by path, so it works whichever copy of the collection Ansible finds.
"""

from __future__ import annotations

import importlib.util
import json
import re
import sys
import uuid
from pathlib import Path
from types import ModuleType
from typing import Any

from ansible.plugins.callback import CallbackBase
from ansible.plugins.loader import callback_loader
from ansible.utils.collection_loader import AnsibleCollectionConfig

_COLLECTION = Path("ansible_collections", "trimtab", "k8s")
_OWN_COPY = Path(__file__).parents[3] / _COLLECTION


def _load_own_failures() -> ModuleType:
    name, path = "_trimtab_failures", _OWN_COPY / "plugins" / "plugin_utils" / "_failures.py"
    if name in sys.modules:  # the fork server has loaded it
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


_failures = _load_own_failures()


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "trimtab_rescues"
    CALLBACK_NEEDS_ENABLED = False

    def __init__(self) -> None:
        super().__init__()
        self._rescues = _failures.Rescues()
        display_class = callback_loader.get("awx_display", class_only=True)
        self._events = display_class.set_playbook.__globals__["event_context"]

    def v2_playbook_on_start(self, playbook: Any) -> None:
        self._emit("trimtab_on_start", shadow=_shadow())

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        self._report(self._rescues.announced(task))

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        self._report(self._rescues.started(host.get_name(), task))

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        if not ignore_errors:
            # ansible-core 2.19 made these two attributes public.
            public = hasattr(type(result), "task")
            host, task = (result.host, result.task) if public else (result._host, result._task)
            self._rescues.failed(host.get_name(), task)

    def _report(self, rescued: list[tuple[str, str]]) -> None:
        for host, task_uuid in rescued:
            self._emit("trimtab_on_rescued", host=host, failed_task_uuid=task_uuid)

    def _emit(self, event: str, **data: object) -> None:
        events = self._events
        with events.display_lock, events.set_local(event=event, uuid=str(uuid.uuid4()), **data):
            events.dump_begin(sys.stdout)
            events.dump_end(sys.stdout)


def _shadow() -> dict[str, str] | None:
    """Describe the copy of the collection that Ansible finds, if its version is not ours."""
    copies = (Path(root, _COLLECTION) for root in AnsibleCollectionConfig.collection_paths)
    found = next((copy for copy in copies if copy.is_dir()), _OWN_COPY)
    if found == _OWN_COPY or _version(found) == _version(_OWN_COPY):
        return None
    return {"path": str(found), "version": _version(found), "own_version": _version(_OWN_COPY)}


def _version(collection: Path) -> str:
    try:
        if (manifest := collection / "MANIFEST.json").exists():
            return str(json.loads(manifest.read_bytes())["collection_info"]["version"])
        galaxy = (collection / "galaxy.yml").read_text(encoding="utf-8")
    except (OSError, ValueError, KeyError):
        return "unknown"
    found = re.search(r"""^version:\s*["']?([^\s"']+)""", galaxy, re.MULTILINE)
    return found[1] if found else "unknown"

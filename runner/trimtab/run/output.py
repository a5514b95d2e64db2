"""An event as it may be shown."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from trimtab.engine import Event
from trimtab.run.masking import Masker


class MaskedEvent:
    """One Ansible event, with the Secret values that the run has touched masked."""

    def __init__(self, event: Event, mask: Masker) -> None:
        self._event, self._mask = event, mask
        self._data = event.get("event_data") or {}
        self.kind = str(event.get("event", ""))
        self.action = str(self._data.get("task_action", "")).removeprefix("ansible.builtin.")

    @cached_property
    def task(self) -> str:
        return self._mask(str(self._data.get("task", "")))

    @cached_property
    def text(self) -> str:
        """What `ansible-playbook` printed for the event."""
        return self._mask(str(self._event.get("stdout") or "").replace("\r\n", "\n"))

    @cached_property
    def data(self) -> Mapping[str, Any]:
        data: Mapping[str, Any] = self._mask.within(self._data)
        return data

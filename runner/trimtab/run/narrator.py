"""Chooses what the runner's log and standard output show of a play, as ansible-operator does."""

import structlog

from trimtab.run.messages import Order, Text
from trimtab.run.output import MaskedEvent
from trimtab.run.transcript import without_result
from trimtab.run.uplink import Uplink

log = structlog.get_logger(logger_name="reconciler")

_TRUE = ("1", "t", "T", "true", "True", "TRUE")
_FAILURES = ("runner_on_failed", "runner_item_on_failed", "runner_on_unreachable", "error")
_RULE = "-" * 79
_MOST_HELD = 4 * 2**20


class Narrator:
    def __init__(self, order: Order, uplink: Uplink) -> None:
        self._key, self._uplink, settings = order.owner.key, uplink, order.settings
        self._level = settings.ansible_log_events
        verbosity = settings.environment.get("ANSIBLE_VERBOSITY", "")
        self._raw = order.options.raw_output or (verbosity.isdecimal() and int(verbosity) > 0)
        self._debug = settings.environment.get("ANSIBLE_DEBUG_LOGS") in _TRUE
        self._held = bytearray()

    def tell(self, event: MaskedEvent) -> None:
        if self._debug and event.text and len(self._held) < _MOST_HELD:
            self._held += f"{event.text}\n".encode(errors="replace")
        if event.kind == "playbook_on_stats":
            self._print_titled("Ansible Task Status Event StdOut", event.text)
        elif self._level == "everything":
            log.info("[playbook event]", event_type=event.kind, EventData=event.data)
            self._print_task(event)
        elif self._level == "tasks":
            self._tell_of_task(event)

    def close(self) -> None:
        if self._held:
            self._print_titled("Ansible Debug Result", self._held.decode())

    def _tell_of_task(self, event: MaskedEvent) -> None:
        kind, action = event.kind, event.action
        if self._raw:
            if event.text:
                self._print(event.text)
        elif kind == "playbook_on_task_start" and action not in ("set_fact", "debug"):
            log.info("[playbook task start]", **{"EventData.Name": event.task})
            self._print_task(event)
        elif kind == "runner_on_ok" and action == "debug":
            log.info("[playbook debug]", **{"EventData.Task": event.task})
            self._print_task(event)
        elif kind == "runner_item_on_ok" and action.rpartition(".")[2] == "set_fact":
            # It may be a new password, on its way into a Secret.
            self._print_task(event, without_result(event.text))
        elif kind == "runner_item_on_ok" or kind in _FAILURES:
            # Not logged as an error: it may yet be rescued, and the verdict will say.
            self._print_task(event)

    def _print_task(self, event: MaskedEvent, shortened: str = "") -> None:
        if text := shortened or event.text:
            named = event.kind == "playbook_on_task_start" or not event.task
            title = "" if named else f"\n TASK [{event.task}] {'*' * 32} \n"
            self._print(f"\n{' Ansible Task StdOut ':-^79}\n{title}{text}\n\n{_RULE}")

    def _print_titled(self, title: str, text: str) -> None:
        self._uplink.tell(Text(f"\n----- {title} ({self._key}) -----\n\n{text}\n\n----------"))

    def _print(self, text: str) -> None:
        self._uplink.offer(Text(text), len(text))

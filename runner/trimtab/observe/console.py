"""Tells of each run in the log, and prints Ansible's own text to standard output."""

from trimtab.config.settings import Settings
from trimtab.model.durations import format_duration
from trimtab.model.objects import Key
from trimtab.observe.log_stream import STDOUT
from trimtab.run.observer import Observer, Output, Report, Run, log

_TRUE = ("1", "t", "T", "true", "True", "TRUE")
_FAILURES = ("runner_on_failed", "runner_item_on_failed", "runner_on_unreachable", "error")
_RULE = "-" * 79
_MOST_HELD = 4 * 2**20


class Console(Observer):
    def __init__(self, settings: Settings) -> None:
        self._level = settings.ansible_log_events
        verbosity = settings.environment.get("ANSIBLE_VERBOSITY", "")
        self._raw = verbosity.isdecimal() and int(verbosity) > 0
        self._debug = settings.environment.get("ANSIBLE_DEBUG_LOGS") in _TRUE
        self._transcripts: dict[Run, bytearray] = {}

    def started(self, run: Run) -> None:
        causes = [str(cause) for cause in run.ticket.causes]
        run.log.info("Run started", causes=causes, finalizing=run.finalizing)
        for warning in run.options.warnings:
            run.log.warning(warning)
        if self._debug:
            self._transcripts[run] = bytearray()

    def output(self, run: Run, output: Output) -> None:
        transcript = self._transcripts.get(run)
        if transcript is not None and output.text and len(transcript) < _MOST_HELD:
            transcript += f"{output.text}\n".encode(errors="replace")
        if output.kind == "playbook_on_stats":
            _print_titled("Ansible Task Status Event StdOut", run, output.text)
        elif self._level == "everything":
            run.log.info("[playbook event]", event_type=output.kind, EventData=output.data)
            _print_task(output)
        elif self._level == "tasks":
            self._tell_of_task(run, output)

    def silent(self, run: Run, task: str, seconds: float) -> None:
        run.log.warning("The run is silent", task=task, duration=format_duration(seconds))

    def finished(self, run: Run, report: Report) -> None:
        if transcript := self._transcripts.pop(run, None):
            _print_titled("Ansible Debug Result", run, transcript.decode())
        verdict = report.verdict
        facts = {"seconds": round(report.seconds, 3), "writes": len(report.writes)}
        if not verdict.succeeded:
            run.log.error("Run failed", error=verdict.message, **facts)
            return
        if rescued := [each.task for each in verdict.failures if each.handling == "rescued"]:
            run.log.info("Failures were rescued", tasks=rescued)
        # Existing test suites wait for these very words.
        run.log.info("Ansible-runner exited successfully", **facts)

    def status_refused(self, key: Key, uid: str, message: str) -> None:
        log.error(message, kind=key.gvk.kind, namespace=key.namespace, name=key.name)

    def abandoned(self, run: Run) -> None:
        self._transcripts.pop(run, None)
        run.log.warning("Run stopped before its end")

    def _tell_of_task(self, run: Run, output: Output) -> None:
        kind, action = output.kind, output.action
        if self._raw or run.options.raw_output:
            if output.text:
                STDOUT.write(output.text)
        elif kind == "playbook_on_task_start" and action not in ("set_fact", "debug"):
            run.log.info("[playbook task start]", **{"EventData.Name": output.task})
            _print_task(output)
        elif kind == "runner_on_ok" and action == "debug":
            run.log.info("[playbook debug]", **{"EventData.Task": output.task})
            _print_task(output)
        elif kind == "runner_item_on_ok" or kind in _FAILURES:
            # Not logged as an error: it may yet be rescued, and the verdict will say.
            _print_task(output)


def _print_task(output: Output) -> None:
    if output.text:
        named = output.kind == "playbook_on_task_start" or not output.task
        title = "" if named else f"\n TASK [{output.task}] {'*' * 32} \n"
        STDOUT.write(f"\n{' Ansible Task StdOut ':-^79}\n{title}{output.text}\n\n{_RULE}")


def _print_titled(title: str, run: Run, text: str) -> None:
    STDOUT.write(f"\n----- {title} ({run.key}) -----\n\n{text}\n\n----------")

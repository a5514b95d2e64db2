"""What is kept of a run: one file among its artifacts, which is rotated and removed with them.

The file has two lines of JSON, a summary and the output, so that the first can be read alone.
Later releases must read it. Add fields freely; any other change needs a new version.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from trimtab.model import objects
from trimtab.model.cause import Cause
from trimtab.model.objects import Key
from trimtab.run.observer import Report, Run
from trimtab.system.files import write_private

Summary = dict[str, Any]

FILE_NAME = "trimtab.jsonl"
_VERSION = 1
_MOST_LISTED = 200


class Printed(NamedTuple):
    first: int
    """The number of the first entry. Those before it were not kept."""
    entries: list[str]


def describe_object(key: Key) -> dict[str, str]:
    kind = {"apiVersion": key.gvk.api_version, "kind": key.gvk.kind}
    return {**kind, "namespace": key.namespace, "name": key.name}


def describe_cause(cause: Cause) -> dict[str, Any]:
    return {
        "reason": str(cause.reason),
        "object": describe_object(cause.subject) if cause.subject else None,
        "fields": list(cause.fields[:_MOST_LISTED]),
        "manager": cause.manager,
        "text": str(cause),
    }


def opening(run: Run, replica: str) -> Summary:
    return {
        "id": run.ident,
        "replica": replica,
        "uid": objects.uid(run.resource),
        "generation": objects.generation(run.resource),
        "finalizing": run.finalizing,
        "started": run.started.isoformat(timespec="microseconds"),
        "waitedSeconds": round(run.ticket.waited, 3),
        "causes": [describe_cause(cause) for cause in run.ticket.causes],
        "state": "running",
    }


def closing(run: Run, report: Report | None) -> Summary:
    """Return what the end of a run adds to its summary. One that was stopped has no report."""
    if not report:
        return {"state": "stopped", "seconds": round(run.elapsed, 3)}
    verdict = report.verdict
    failures = sorted(verdict.failures, key=lambda each: each.handling != "fatal")
    writes = list(dict.fromkeys(report.writes))
    return {
        "state": "succeeded" if verdict.succeeded else "failed",
        "seconds": round(report.seconds, 3),
        "message": verdict.message,
        "failures": run.mask.within([asdict(each) for each in failures[:_MOST_LISTED]]),
        "recap": asdict(verdict.recap) if verdict.recap else None,
        "writes": [
            {"verb": verb, "object": describe_object(key), "subresource": subresource}
            for verb, key, subresource in writes[:_MOST_LISTED]
        ],
        "writeCount": len(writes),
        "slowestTasks": [
            {"task": task, "seconds": round(seconds, 3)} for seconds, task in report.slowest
        ],
    }


def store(run: Run, summary: Summary, printed: Printed) -> None:
    # A run that was refused before Ansible started has no folder yet.
    run.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    run.artifacts.mkdir(mode=0o700, parents=True, exist_ok=True)
    lines = ({"version": _VERSION, "run": summary}, printed._asdict())
    write_private(run.artifacts / FILE_NAME, "".join(f"{json.dumps(each)}\n" for each in lines))


def latest(directory: Path, uid: str, count: int) -> list[tuple[Path, Summary]]:
    """Return the last runs of the resource with this directory and UID, oldest first."""
    found: list[tuple[Path, Summary]] = []
    for _, path in sorted(_files(directory / "artifacts"), reverse=True):
        # It may have been rotated away just now, or cut short by a full disk.
        with suppress(OSError, ValueError, KeyError, TypeError), path.open("rb") as file:
            head = json.loads(file.readline())
            if head["version"] == _VERSION and head["run"]["uid"] == uid:
                found.append((path, head["run"]))
        if len(found) == count:
            break
    return sorted(found, key=lambda each: each[1]["started"])


def printed_in(path: Path) -> Printed | None:
    with suppress(OSError, ValueError, KeyError, TypeError), path.open("rb") as file:
        file.readline()
        stored = json.loads(file.readline())
        return Printed(stored["first"], stored["entries"])
    return None


def _files(artifacts: Path) -> Iterator[tuple[int, Path]]:
    with suppress(OSError), os.scandir(artifacts) as folders:
        for folder in folders:
            if folder.name.isdecimal():  # not the link to the latest
                with suppress(OSError):
                    path = Path(folder, FILE_NAME)
                    yield path.stat().st_mtime_ns, path

"""What is kept of a run: one file among its artifacts, which is rotated and removed with them.

The file has two lines of JSON, a summary and the output, so that the first can be read alone.
Later releases must read it. Add fields freely; any other change needs a new version.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

from trimtab.model.cause import Cause
from trimtab.model.footprint import ABSENT, Footprint
from trimtab.model.objects import Key
from trimtab.run.messages import Printed, Report
from trimtab.system.files import write_private

Summary = dict[str, Any]

FILE_NAME = "trimtab.jsonl"
_VERSION = 1
_MOST_LISTED = 200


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


def closing(report: Report) -> Summary:
    """Return what the end of a run adds to its summary."""
    if report.stopped:
        return stopped(report.seconds)
    verdict = report.verdict
    failures = sorted(verdict.failures, key=lambda each: each.handling != "fatal")
    return {
        "state": "succeeded" if verdict.succeeded else "failed",
        "seconds": round(report.seconds, 3),
        "message": verdict.message,
        "failures": [asdict(each) for each in failures[:_MOST_LISTED]],
        "recap": asdict(verdict.recap) if verdict.recap else None,
        **_describe_footprint(report.footprint),
        "slowestTasks": [
            {"task": task, "seconds": round(seconds, 3)} for seconds, task in report.slowest
        ],
        "profile": report.profile,
    }


def stopped(seconds: float) -> Summary:
    return {"state": "stopped", "seconds": round(seconds, 3)}


def _describe_footprint(footprint: Footprint) -> Summary:
    return {
        "writes": [
            {"verb": verb, "object": describe_object(key), "subresource": subresource}
            for verb, key, subresource in islice(footprint.writes, _MOST_LISTED)
        ],
        "writeCount": len(footprint.writes),
        "reads": [
            {
                "object": describe_object(Key(*read[:3])),
                "labelSelector": str(read.selector),
                "fieldSelector": read.field_selector,
                "absent": answer == ABSENT,
            }
            for read, answer in islice(footprint.reads.items(), _MOST_LISTED)
        ],
        "readCount": len(footprint.reads),
        "rights": [
            right._asdict() | {"tasks": tasks}
            for right, tasks in islice(footprint.rights.items(), _MOST_LISTED)
        ],
        "outside": [
            {"task": task, "means": means}
            for task, means in islice(footprint.outside.items(), _MOST_LISTED)
        ],
        "footprintComplete": footprint.complete,
    }


def path_of(directory: Path, ident: str) -> Path:
    return directory / "artifacts" / ident / FILE_NAME


def store(directory: Path, summary: Summary, printed: Printed) -> None:
    # A run that was refused before Ansible started has no folder yet.
    path = path_of(directory, summary["id"])
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    lines = ({"version": _VERSION, "run": summary}, printed._asdict())
    try:
        write_private(path, "".join(f"{json.dumps(each)}\n" for each in lines))
    except OSError:
        path.unlink(missing_ok=True)
        raise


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

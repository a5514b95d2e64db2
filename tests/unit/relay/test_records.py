"""Version 1 of the stored format, which every later release must read and put into words."""

import json
import os
from datetime import UTC, datetime

import click

from trimtab.observe.relay.viewer import wording
from trimtab.run import records

SITE = {"apiVersion": "example.com/v1", "kind": "Site", "namespace": "shop", "name": "blog"}
VERSION_1 = {
    "id": "7",
    "replica": "manager-0_1a2b3c4d",
    "uid": "u1",
    "generation": 3,
    "finalizing": False,
    "started": "2026-01-01T12:00:00.000000+00:00",
    "waitedSeconds": 0.001,
    "causes": [
        {
            "reason": "edited",
            "object": SITE,
            "fields": ["spec.size"],
            "manager": "kubectl",
            "text": "edited: Site shop/blog, spec.size (by kubectl\x1b[2J)",
        }
    ],
    "state": "failed",
    "seconds": 2.5,
    "message": "Scale (main.yml:9): too large\nSee the quota",
    "failures": [
        {
            "task": "Ping",
            "file": "main.yml",
            "line": 2,
            "host": "localhost",
            "message": "no answer",
            "handling": "rescued",
        }
    ],
    "recap": None,
    "writes": [{"verb": "updated", "object": SITE, "subresource": "status"}],
    "writeCount": 3,
    "slowestTasks": [{"task": "Ping", "seconds": 2.0}, {"task": "Scale", "seconds": 0.25}],
}


def store(directory, ident, *, version=1, cut=None, **changes):
    run = VERSION_1 | {"id": ident, "started": f"2026-01-01T12:00:0{ident}+00:00"} | changes
    text = json.dumps({"version": version, "run": run}) + '\n{"first": 4, "entries": ["ok"]}\n'
    (folder := directory / "artifacts" / ident).mkdir(parents=True)
    (folder / "trimtab.jsonl").write_text(text[:cut])
    os.utime(folder / "trimtab.jsonl", (int(ident), int(ident)))


def test_the_last_whole_records_of_this_very_resource_are_read(tmp_path):
    for ident in "123":
        store(tmp_path, ident)
    store(tmp_path, "4", uid="an earlier resource of that name")
    store(tmp_path, "5", version=2)
    store(tmp_path, "6", cut=40)
    store(tmp_path, "7", cut=-5)
    (tmp_path / "artifacts/8").mkdir()
    (tmp_path / "artifacts/latest").symlink_to("3")

    found = records.latest(tmp_path, "u1", 3)

    assert [summary["id"] for _, summary in found] == ["2", "3", "7"]
    assert [records.printed_in(path) for path, _ in found] == [(4, ["ok"]), (4, ["ok"]), None]
    assert records.latest(tmp_path / "never ran", "u1", 3) == []


def explained(**changes):
    answer = {
        "resource": SITE,
        "replica": {"name": "manager-0_1a2b3c4d", "group": "east"},
        "watched": True,
        "next": {"inSeconds": 4.0, "cause": {"text": "retry"}},
        "runs": [VERSION_1],
    }
    now = datetime(2026, 1, 1, 12, 1, 30, tzinfo=UTC)
    text = "\n".join(wording.explanation(answer | changes, now))
    assert "\x1b[2J" not in text
    return click.unstyle(text)


def test_a_run_in_words():
    assert explained().splitlines() == [
        "Site shop/blog",
        '  Runs on:  manager-0_1a2b3c4d, peer group "east"',
        "  Next run: in 4s (retry)",
        "",
        "1m30s ago: failed after 2.5s (run 7, generation 3, on manager-0_1a2b3c4d)",
        "  Trigger:  edited: Site shop/blog, spec.size (by kubectl)",
        "  Failure:  Scale (main.yml:9): too large",
        "            See the quota",
        "  Rescued:  Ping (main.yml:2): no answer",
        "  Wrote:    updated Site shop/blog (status)",
        "            and 2 more",
        "  Slowest:  2s Ping",
        "            0.25s Scale",
    ]


def test_a_footprint_in_words():
    def read(name, **more):
        return {"object": SITE | {"name": name}, "labelSelector": "", "fieldSelector": ""} | more

    reads = [read("old", absent=True), read("", absent=False, labelSelector="tier=web")]
    outside = [{"task": "Ping", "means": "uri"}]
    lines = explained(runs=[VERSION_1 | {"reads": reads, "readCount": 9, "outside": outside}])
    assert "  Outside:  Ping (uri)" in lines
    assert lines.splitlines()[9:12] == [
        "  Read:     Site shop/old (absent)",
        "            each Site in shop with tier=web",
        "            and 7 more",
    ]


def test_the_next_run_in_words():
    opening = {key: VERSION_1[key] for key in list(VERSION_1)[:8]}
    running = [opening | {"state": "running", "seconds": 90, "task": "Wait"}]
    queued = {"inSeconds": 0, "cause": {"text": "period"}}
    assert "when something changes" in explained(next=None)
    assert "decided when this run ends" in explained(next=None, runs=running)
    assert "running for 1m30s" in explained(runs=running)
    assert "At task:  Wait" in explained(runs=running)
    assert "after this one (period)" in explained(next=queued, runs=running)
    assert "as soon as a worker is free (period)" in explained(next=queued)
    assert "no replica holds" in explained(replica=None)
    assert "selector" in explained(watched=False, runs=[])

from datetime import UTC, datetime

import click
import pytest

from trimtab.cli.selection import parse_choice
from trimtab.model.objects import GVK, Key
from trimtab.observe.relay.viewer import wording
from trimtab.observe.relay.viewer.standing import standing, table

KEY = Key(GVK("example.com", "v1", "Site"), "shop", "blog")
NOON, LATER = "2026-01-01T12:00:00+00:00", "2026-01-01T13:00:00+00:00"


def site(*conditions):
    return {"metadata": {"name": "blog", "generation": 2}, "status": {"conditions": [*conditions]}}


def row(state=None, holds=True, **last):
    run = {"id": "1", "state": state, "generation": 2, "ended": NOON, "seconds": 1.5, "task": "T"}
    facts = {"holds": holds, "running": False, "next": None, "replica": "a"}
    return facts | {"last": run | last if state else None}


def stored(type_, reason, at):
    stamps = {"observedGeneration": 2, "lastTransitionTime": at}
    return {"type": type_, "status": "True", "reason": reason, "message": "T: no\nmore", **stamps}


@pytest.mark.parametrize(
    ("obj", "rows", "verdict"),
    [
        (site(), [row("succeeded")], "succeeded"),
        (site(), [row("requeued")], "requeued"),
        (site(), [row()], "pending"),
        (site(), [row("succeeded", generation=1)], "pending"),
        (site(), [row("failed", generation=1)], "failed"),
        (site(), [row("succeeded"), row("failed", holds=False, ended=LATER)], "failed"),
        (site(stored("Running", "Successful", NOON)), [row()], "succeeded"),
        (site(stored("Running", "Running", NOON)), [row()], "pending"),
        (site(stored("Failure", "Failed", LATER)), [row("succeeded")], "failed"),
        (site(stored("Failure", "Failed", NOON)), [row("succeeded", ended=LATER)], "succeeded"),
        (site(stored("Failure", "Failed", {"odd": 1})), [row("succeeded")], "succeeded"),
        (site(stored("Running", "Successful", NOON)), [], "unknown"),
        (site(), [row("succeeded", holds=False)], "unknown"),
        (site(stored("Failure", "Failed", NOON)), [], "failed"),
    ],
)
def test_a_success_needs_the_holders_word_and_the_present_spec(obj, rows, verdict):
    assert standing(KEY, obj, rows, left_out=False)["verdict"] == verdict


def test_a_task_cannot_break_the_table():
    item = standing(KEY, site(), [row("failed", task="a\n\x1b[2Jb" + "c" * 500)], left_out=False)
    _, line = table([item], datetime.fromisoformat(LATER), namespaces=True)
    assert " ".join(click.unstyle(line).split()).startswith("shop blog failed 1h ago 1.5s")
    assert "\n" not in line and "\x1b[2J" not in line and len(line) < 200


def test_a_record_from_before_profiles_says_so():
    run = {"id": "1", "replica": "a", "generation": 1, "finalizing": False, "started": NOON}
    run |= {"causes": [], "state": "succeeded", "seconds": 1}
    resource = {"kind": "Site", "namespace": "shop", "name": "blog"}
    answer = {"resource": resource, "replica": None, "runs": [run]}
    *_, last = wording.explanation(answer, datetime.now(UTC), profile=True)
    assert last == "  Profile:  none was recorded"


@pytest.mark.parametrize(
    ("words", "meaning"),
    [
        ("", ("", [])),
        ("site", ("site", [])),
        ("site a b", ("", [("site", "a"), ("site", "b")])),
        ("site/a shop/b", ("", [("site", "a"), ("shop", "b")])),
    ],
)
def test_resources_are_named_as_for_kubectl(words, meaning):
    assert parse_choice(words.split(), None, {}) == meaning


@pytest.mark.parametrize("words", [["site/"], ["site", "shop/a"], ["a/b/c"], ["site", ""], [""]])
def test_a_name_that_is_missing_never_means_all(words):
    with pytest.raises(click.UsageError):
        parse_choice(words, None, {})

from datetime import UTC, datetime

from trimtab.controller.status import conditions, kinds
from trimtab.model.objects import GVK

RESULT = {"ok": 1}
STARTED, SUCCEEDED = (
    conditions.started(standard=False),
    conditions.succeeded(RESULT, standard=False),
)
FAILED = conditions.failed("boom", RESULT, standard=False)


def after(*moments, existing=(), generation=1):
    """Apply each moment an hour after the last."""
    obj = {"metadata": {"generation": generation}, "status": {"conditions": list(existing)}}
    for hour, wanted in enumerate(moments):
        now = datetime(2026, 1, 1, hour, 0, 0, 999, UTC)
        obj["status"]["conditions"] = conditions.merge(obj, wanted, generation, now)
    return obj


def table(obj):
    return [
        (
            each["type"],
            each["status"],
            each["reason"],
            each["message"],
            each["lastTransitionTime"][11:],
        )
        for each in obj["status"]["conditions"]
    ]


def test_a_first_success():
    obj = after(STARTED, SUCCEEDED)
    assert table(obj) == [
        ("Running", "True", "Successful", "Awaiting next reconciliation", "00:00:00Z"),
        ("Successful", "True", "Successful", "Last reconciliation succeeded", "01:00:00Z"),
        ("Failure", "False", "Successful", "", "01:00:00Z"),
    ]
    assert [each.get("ansibleResult") for each in obj["status"]["conditions"]] == [
        RESULT,
        None,
        None,
    ]
    assert {each["observedGeneration"] for each in obj["status"]["conditions"]} == {1}


def test_a_condition_that_flips_gets_a_new_time_and_true_words():
    assert table(after(SUCCEEDED, STARTED))[1:] == [
        ("Successful", "False", "Running", "Running reconciliation", "01:00:00Z"),
        ("Running", "True", "Running", "Running reconciliation", "00:00:00Z"),
    ]
    assert table(after(SUCCEEDED, STARTED, FAILED)) == [
        ("Running", "False", "Failed", "Last reconciliation failed", "02:00:00Z"),
        ("Failure", "True", "Failed", "boom", "02:00:00Z"),
        ("Successful", "False", "Failed", "", "01:00:00Z"),
    ]


def test_every_success_leaves_the_same_order():
    for past in ([SUCCEEDED], [FAILED], [SUCCEEDED, STARTED, FAILED]):
        rows = table(after(STARTED, *past, STARTED, SUCCEEDED))
        assert [row[0] for row in rows] == ["Running", "Successful", "Failure"]


def test_a_repeated_verdict_changes_nothing():
    assert after(STARTED, SUCCEEDED, SUCCEEDED) == after(STARTED, SUCCEEDED)
    assert after(STARTED, FAILED, FAILED) == after(STARTED, FAILED)


def test_other_conditions_are_left_exactly_as_they_are():
    theirs = [{"type": "Mine", "lastHeartbeatTime": "x", "lastTransitionTime": "+02:00"}, "junk"]
    assert after(STARTED, FAILED, SUCCEEDED, existing=theirs)["status"]["conditions"][:2] == theirs


def test_exactly_one_standard_condition_is_true():
    moments = {
        "Reconciling": conditions.started(standard=True),
        "Stalled": conditions.failed("boom", None, standard=True),
        "Ready": conditions.succeeded(None, standard=True),
    }
    for expected, wanted in moments.items():
        rows = table(after(*moments.values(), wanted))
        assert [row[0] for row in rows if row[0] in moments and row[1] == "True"] == [expected]


def test_a_new_spec_is_known_by_generation_or_else_by_the_cause():
    obj = after(SUCCEEDED)
    assert not conditions.has_new_spec(obj, edited=True)
    obj["metadata"]["generation"] = 2
    assert conditions.has_new_spec(obj, edited=False)
    del obj["status"]["conditions"][0]["observedGeneration"]
    assert [conditions.has_new_spec(obj, edited=each) for each in (False, True)] == [False, True]


def test_a_long_message_keeps_both_ends_within_the_cap():
    wanted = conditions.failed(f"task{'x' * 10**6}cause\ud800", None, standard=False)
    message = table(after(wanted))[1][3]
    assert (len(message), message[:4], message[-6:]) == (conditions.MAX_MESSAGE, "task", "cause?")


def test_the_stored_form_of_dependent_kinds():
    stored = {"trimtab": {"dependentKinds": ["apps/v1 Deployment", "v1 Secret other"]}}
    places = {(GVK("apps", "v1", "Deployment"), "web"), (GVK("", "v1", "Secret"), "other")}
    assert kinds.record({"metadata": {"namespace": "web"}}, places) == stored
    assert kinds.recorded({"metadata": {"namespace": "web"}, "status": stored}) == places

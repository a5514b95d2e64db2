from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from trimtab.controller.leadership.rules import (
    ObservedLease,
    WriteDeadline,
    claimed,
    fair_share,
    released,
)

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


def test_a_lease_is_written_as_client_go_writes_it():
    stamp = "2026-01-01T12:00:00.000000Z"
    first = claimed({}, "a", 15, NOON)
    assert first == {
        "holderIdentity": "a",
        "leaseDurationSeconds": 15,
        "acquireTime": stamp,
        "renewTime": stamp,
        "leaseTransitions": 0,
    }
    renewed = claimed(first, "a", 15, NOON.replace(hour=13))
    assert renewed == first | {"renewTime": "2026-01-01T13:00:00.000000Z"}
    assert claimed(released(renewed), "b", 15, NOON)["leaseTransitions"] == 1


def test_expiry_counts_from_the_last_change_seen_whatever_the_holders_clock_says():
    observed = ObservedLease()
    observed.observe(claimed({}, "a", 15, NOON.replace(year=1999)), 100)
    observed.observe(dict(observed.spec), 110)
    assert [observed.is_vacant(now) for now in (114, 116)] == [False, True]
    observed.observe(released(observed.spec), 111)
    assert observed.is_vacant(111)


def test_a_lapsed_deadline_never_resumes():
    deadline = WriteDeadline(until=10)
    deadline.extend(20, now=9)
    assert deadline.is_valid(19)
    deadline.extend(40, now=21)
    assert not deadline.is_valid(22)


@given(st.integers(1, 64), st.sets(st.text(max_size=3), min_size=1, max_size=9))
def test_fair_shares_cover_every_shard_evenly(shards, members):
    shares = [fair_share(shards, members, member) for member in members]
    assert sum(shares) == shards
    assert max(shares) - min(shares) <= 1

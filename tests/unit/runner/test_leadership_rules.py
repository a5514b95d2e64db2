from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from trimtab.leadership.rules import Sighting, Tenure, claimed, fair_share, released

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
    sighting = Sighting()
    sighting.observe(claimed({}, "a", 15, NOON.replace(year=1999)), 100)
    sighting.observe(dict(sighting.spec), 110)
    assert [sighting.is_vacant(now) for now in (114, 116)] == [False, True]
    sighting.observe(released(sighting.spec), 111)
    assert sighting.is_vacant(111)


def test_a_lapsed_tenure_never_resumes():
    tenure = Tenure(until=10)
    tenure.extend(20, now=9)
    assert tenure.is_valid(19)
    tenure.extend(40, now=21)
    assert not tenure.is_valid(22)


@given(st.integers(1, 64), st.sets(st.text(max_size=3), min_size=1, max_size=9))
def test_fair_shares_cover_every_shard_evenly(shards, members):
    shares = [fair_share(shards, members, member) for member in members]
    assert sum(shares) == shards
    assert max(shares) - min(shares) <= 1

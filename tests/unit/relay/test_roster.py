"""Who is taken to be there, where, and who they can prove to be."""

import base64
import json
from datetime import UTC, datetime

import click
import pytest

from trimtab.cli.inspection import kind_and_name
from trimtab.model.objects import GVK, Key
from trimtab.observe.relay import addresses, proofs, roster
from trimtab.observe.relay.roster import Replica
from trimtab.observe.relay.wire import Question
from trimtab.system.certificates import new_authority

KEYS = new_authority("replica")
SITE = GVK("example.com", "v1", "Site")
VERSION_1 = {
    "version": 1,
    "name": "manager-0_1a2b3c4d",
    "operator": "c698110b10eb",
    "group": "east",
    "address": "127.0.0.1:4000",
    "pod": ["system", "manager-0"],
    "port": 4000,
    "certificate": KEYS.certificate_pem.decode(),
    "passcode": "p",
    "kinds": [list(SITE)],
    "namespaces": ["shop"],
    "shard_count": 1,
    "shards": [0],
}


def lease(name, written="12:00:00", claimed="12:00:00", **changes):
    metadata = {
        "name": name,
        "annotations": {"trimtab/replica": json.dumps(VERSION_1 | changes)},
        "managedFields": [{"time": f"2026-01-01T{written}Z"}] if written else None,
    }
    spec = {"leaseDurationSeconds": 30, "renewTime": f"2026-01-01T{claimed}.000000Z"}
    return {"metadata": metadata, "spec": spec}


def test_leases_expire_by_the_api_servers_clock_and_odd_ones_are_passed_over():
    leases = [
        lease("slow clock", claimed="03:00:00"),
        lease("fast clock", written="11:59:00", claimed="18:00:00"),
        lease("unstamped", written=None),
        lease("later release", field="unknown"),
        lease("later format", version=2),
        lease("bad certificate", certificate="x"),
        lease("bad kind", kinds=[["../api", "v1", "Site"]]),
        lease("bad count", shard_count=0),
        {"metadata": {"name": "empty"}},
    ]

    found = roster.sort_out(leases, datetime(2026, 1, 1, 12, 0, 30, tzinfo=UTC))

    assert [each["name"] for _, each in found.live] == ["slow clock", "unstamped", "later release"]
    assert [each["name"] for each in found.expired] == ["fast clock"]


def test_what_a_replica_watches_holds_and_is_reached_by():
    replica = Replica(**VERSION_1)
    assert replica.holds(Key(SITE, "shop", "blog")) and replica.holds(Key(SITE, "", "global"))
    assert not replica.watches(Key(SITE, "other", "blog"))
    assert not Replica(**VERSION_1 | {"shards": []}).holds(Key(SITE, "shop", "blog"))
    assert replica.is_enclosed and Replica(**VERSION_1 | {"address": "[::1]:1"}).is_enclosed
    for changes in ({"pod": None}, {"address": "192.0.2.1:1"}, {"address": "a.example:1"}):
        assert not Replica(**VERSION_1 | changes).is_enclosed


def test_a_peers_signature_holds_for_one_question_to_one_replica():
    asked = {"namespace": "shop", "name": "blog", "runs": 1, "output": True, "follow": False}
    question = Question(**SITE._asdict(), **asked, uid="u", passcode="p", peer="a")
    signed = question.model_copy(update={"proof": proofs.sign(KEYS.key, question, b"b")})
    certificate = VERSION_1["certificate"]

    assert proofs.is_signed(certificate, signed, b"b")
    assert not proofs.is_signed(certificate, signed, b"c")
    assert not proofs.is_signed(new_authority("other").certificate_pem.decode(), signed, b"b")
    for field in ("name", "namespace", "uid", "passcode", "peer", "proof"):
        assert not proofs.is_signed(certificate, signed.model_copy(update={field: "é"}), b"b")


def test_a_viewers_proof_cannot_be_echoed_as_the_replicas():
    context = ({"a": 1, "b": 2}, b"b", "p")
    assert proofs.of_reading("viewer", *context) != proofs.of_reading("replica", *context)
    assert proofs.of_reading("viewer", *context) == proofs.of_reading(
        "viewer", {"b": 2, "a": 1}, b"b", "p"
    )


@pytest.mark.parametrize(
    ("given", "address"),
    [
        ("192.0.2.1", "192.0.2.1:7"),
        ("a.example:443", "a.example:443"),
        ("2001:db8::1", "[2001:db8::1]:7"),
        ("[2001:db8::1]", "[2001:db8::1]:7"),
        ("[2001:db8::1]:443", "[2001:db8::1]:443"),
    ],
)
def test_an_advertised_address_gets_the_listeners_port(given, address):
    assert addresses.with_port(given, 7) == address


def test_the_pod_is_read_from_its_token():
    def token(claims):
        payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode()
        return f"Bearer a.{payload.strip('=')}.c"

    account = {"namespace": "system"}
    bound = token({"kubernetes.io": account | {"pod": {"name": "manager-0"}}})
    assert addresses.pod_of(bound) == ("system", "manager-0")
    for other in ("", "Bearer opaque", "Bearer a.b.c", token({"kubernetes.io": account}), token(1)):
        assert addresses.pod_of(other) is None


def test_a_resource_is_named_as_for_kubectl():
    assert kind_and_name(("site/blog",)) == kind_and_name(("site", "blog")) == ("site", "blog")
    for words in (("blog",), ("site/",), ("a/b/c",), ("a/b", "c/d"), ("a", "b", "c")):
        with pytest.raises(click.UsageError, match="KIND/NAME"):
            kind_and_name(words)

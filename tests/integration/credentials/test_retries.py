"""Both halves repeat what client-go repeats, and outwait a busy server's queue."""

import asyncio
import time
from itertools import pairwise

import pytest

from support import halves
from support.gateway import RESET
from support.halves import FAILURES, REVIEW, whoami, write_kubeconfig
from trimtab.controller.watch import stream
from trimtab.kube.client import Client
from trimtab.kube.credentials import Credentials
from trimtab.kube.errors import UnreachableError

AT_ONCE = {"Retry-After": "0"}


@pytest.fixture
def environment(gateway, account, tmp_path):
    return write_kubeconfig(tmp_path / "config", gateway.fields, {"token": account[1]})


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_post_is_repeated_ten_times_when_invited(half, gateway, environment, account, status):
    with half(environment) as request:
        gateway.answer_first([(status, AT_ONCE)] * 10, REVIEW)
        assert whoami(request)["username"] == account[0]
        gateway.answer_first([(status, AT_ONCE)] * 11, REVIEW)
        with pytest.raises(FAILURES) as refusal:
            whoami(request)
    assert (refusal.value.status, len(gateway.seen)) == (status, 11)


def test_the_delay_is_the_one_asked_for(half, gateway, environment):
    gateway.answer_first([(429, {"Retry-After": "2"}), (429, {"Retry-After": "1"})], REVIEW)
    with half(environment) as request:
        whoami(request)
    first, second = (after.time - before.time for before, after in pairwise(gateway.seen))
    assert first >= 2 and second >= 1


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
def test_a_write_is_not_repeated_uninvited(half, gateway, environment, method):
    with half(environment) as request:
        for answer in [(429, {}), (500, {}), (504, {}), (409, AT_ONCE), RESET]:
            request("GET", "/version")  # so that the write meets a connection that is open
            gateway.answer_first([answer], REVIEW)
            with pytest.raises(FAILURES):
                request(method, REVIEW, {})
            assert len(gateway.seen) == 1, answer


def test_a_read_is_repeated_after_a_reset(half, gateway, environment):
    gateway.answer_first([RESET] * (2 if half is halves.collection else 6), "/version")
    with half(environment) as request:
        assert request("GET", "/version")["major"] == "1"


async def test_a_request_outlasts_the_queue_unless_it_is_in_a_hurry(
    cluster, gateway, namespace, tmp_path
):
    account = cluster.new_account(namespace)
    cluster.grant(account, [{"apiGroups": [""], "resources": ["*"], "verbs": ["*"]}], namespace)
    user, path = (
        {"token": cluster.token(account)},
        f"/api/v1/namespaces/{namespace}/serviceaccounts",
    )
    environment = write_kubeconfig(tmp_path / "config", gateway.fields, user)
    query = {"resourceVersion": account["metadata"]["resourceVersion"]}
    cluster.new_account(namespace)
    gateway.interfere = lambda _seen: time.sleep(16)
    client, events = Client(await Credentials.load(environment)), []

    def by_collection():
        with halves.collection(environment) as request:
            return request("GET", path)

    async def hurried():
        # Each failure gives the route up, as a Lease's does. That must not starve the others.
        for _ in range(3):
            with pytest.raises(UnreachableError):
                await client.find("/version", timeout=1)

    try:
        *listings, _, _ = await asyncio.gather(
            asyncio.to_thread(by_collection),
            client.get(path),
            anext(stream.list_pages(client, path, {})),
            stream.watch(
                client, path, query, 1, lambda: None, lambda _kind, obj: events.append(obj)
            ),
            hurried(),
        )
    finally:
        await client.close()
    assert events and all(listing["items"] for listing in listings)

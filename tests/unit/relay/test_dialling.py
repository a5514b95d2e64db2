"""A peer that answers is within reach, whatever it answers."""

import pytest
from aiohttp import web
from prometheus_client import CollectorRegistry

from trimtab.observe.relay import roster, wire
from trimtab.observe.relay.meters import Meters
from trimtab.observe.relay.peers import Peers
from trimtab.system import listeners
from trimtab.system.certificates import new_authority

THING = {"group": "example.com", "version": "v1", "kind": "Thing", "namespace": "a", "name": "b"}


async def test_a_busy_peer_gets_no_back_off(monkeypatch):
    answers = [{"type": "refused", "reason": "busy", "message": "full"}, {"type": "admitted"}]

    async def answer(request):
        await (socket := web.WebSocketResponse()).prepare(request)
        await socket.receive()
        await socket.send_json(answers.pop(0))
        return socket

    keys, sock = new_authority("relay"), listeners.bind("127.0.0.1:0", "test")
    port = sock.getsockname()[1]
    peer = roster.Replica(
        name="peer",
        operator="one",
        group="default",
        address=f"127.0.0.1:{port}",
        port=port,
        certificate=keys.certificate_pem.decode(),
        kinds=(),
    )

    async def read(client, namespace):
        return roster.Roster(live=[(peer, {})])

    monkeypatch.setattr(roster, "read", read)
    registry = CollectorRegistry()
    peers = Peers(None, "home", peer.model_copy(update={"name": "me"}), keys.key, Meters(registry))
    question = wire.Question(**THING, runs=1, output=False, follow=False, replica="peer")
    (app := web.Application()).router.add_get(wire.PATH, answer)
    listener = await listeners.serve(app, sock, keys.server_context())
    try:
        with pytest.raises(wire.RelayError, match=r"^it refused me: full$"):
            async with peers.ask(question):
                pass
        assert registry.get_sample_value("trimtab_relay_peers", {"state": "unreachable"}) == 0
        async with peers.ask(question):
            assert not answers
    finally:
        await listener.close()

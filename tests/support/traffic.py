"""A site behind a router on the real node, and a client that never stops asking for it."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from support.node import BUSYBOX
from support.waiting import eventually

HOST = "web.apps.example.test"
PAGE = "hello\n"


def publish_a_site(cluster, namespace, api_version, kind, spec):
    """Start the Service `web`, port 8000, and apply what routes to it."""
    header = {"name": "web", "labels": {"app": "web"}}
    command = ["sh", "-c", "echo hello >/tmp/index.html; exec httpd -f -p 8000 -h /tmp"]
    for group, name, content in [
        ("v1", "Pod", {"containers": [{"name": "web", "image": BUSYBOX, "command": command}]}),
        ("v1", "Service", {"selector": header["labels"], "ports": [{"name": "w", "port": 8000}]}),
        (api_version, kind, spec),
    ]:
        manifest = {"apiVersion": group, "kind": name, "metadata": header, "spec": content}
        cluster.apply(manifest, namespace)


@dataclass
class Tally:
    sent: int = 0
    lost: list = field(default_factory=list)


@contextmanager
def losing_no_request(node, address=None, hosts=(HOST,)):
    """Ask for the site over HTTP and TLS by turns, on new connections, until the block ends."""
    send = partial(node.request, address=address or node.address)
    asks = [
        partial(send, port, headers={"Host": host}, tls=port == 443)
        for host in hosts
        for port in (80, 443)
    ]
    eventually(lambda: all(ask().text == PAGE for ask in asks))
    tally, ended = Tally(), threading.Event()

    def keep_asking():
        while not ended.wait(0.05):
            try:
                if (reply := asks[tally.sent % len(asks)]()).text != PAGE:
                    tally.lost.append(reply.status)
            except AssertionError as error:
                tally.lost.append(str(error))
            tally.sent += 1

    client = threading.Thread(target=keep_asking)
    client.start()
    try:
        yield tally
    finally:
        ended.set()
        client.join()
    assert tally.sent
    assert tally.lost == []


def pod_names(cluster, namespace):
    return {pod["metadata"]["name"] for pod in cluster.list("v1", "Pod", namespace)} - {"web"}

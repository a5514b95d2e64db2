"""Runs `trimtab logs` and `trimtab why`, and speaks to replicas as they do."""

import json
import signal
import socket
import subprocess
import sys
import threading
from contextlib import asynccontextmanager, contextmanager, suppress
from unittest import mock

import click
from click.testing import CliRunner

from support.waiting import eventually
from trimtab import cli
from trimtab.kube.client import Client
from trimtab.kube.credentials import Credentials
from trimtab.observe.relay import roster
from trimtab.observe.relay.viewer.gather import ask_all
from trimtab.observe.relay.viewer.locate import locate
from trimtab.observe.relay.viewer.streams import Opener

TRIMTAB = [sys.executable, "-m", "trimtab"]
VERBS = ["create", "delete", "get", "list", "patch", "update", "watch"]


def rule(group, resources, verbs):
    return {"apiGroups": [group], "resources": resources, "verbs": verbs}


def naming(obj):
    group = obj["apiVersion"].partition("/")[0]
    metadata = obj["metadata"]
    return [f"{obj['kind'].lower()}.{group}/{metadata['name']}", "-n", metadata["namespace"]]


def trimtab(cluster, *arguments, code=0):
    command = [*TRIMTAB, *map(str, arguments)]
    done = subprocess.run(command, env=cluster.env, capture_output=True, text=True, timeout=300)
    assert done.returncode == code and "Traceback" not in done.stderr, done.stderr
    return done


class Following:
    """A `trimtab logs -f` in the background."""

    def __init__(self, process, out, err):
        self.process, self._out, self._err = process, out, err

    @property
    def out(self):
        return self._out.read_text()

    @property
    def err(self):
        return self._err.read_text()

    def wait_for(self, text, count=1):
        def printed():
            if self.process.poll() is not None and self.out.count(text) < count:
                raise RuntimeError(f"it exited with {self.process.returncode}: {self.err}")
            return self.out.count(text) >= count

        eventually(printed)


@contextmanager
def following(cluster, folder, obj, *arguments):
    out, err = folder / "followed.out", folder / "followed.err"
    with out.open("w") as stdout, err.open("w") as stderr:
        command = [*TRIMTAB, "logs", "-f", *naming(obj), *arguments]
        process = subprocess.Popen(command, env=cluster.env, stdout=stdout, stderr=stderr)
    try:
        yield Following(process, out, err)
    finally:
        process.send_signal(signal.SIGKILL)
        process.wait()
        print(out.read_text()[-2000:], err.read_text())


def replica_name(operator):
    return operator.wait_for("Relaying")["replica"]


def replicas(cluster, namespace):
    """Return what the Leases say, expired or not, by replica."""
    leases = cluster.list("coordination.k8s.io/v1", "Lease", namespace)
    texts = (each["metadata"].get("annotations", {}).get(roster.ANNOTATION) for each in leases)
    return {each["name"]: each for each in map(json.loads, filter(None, texts))}


@asynccontextmanager
async def located(cluster, obj):
    """Find a resource as the commands do, without the cost of starting one."""
    client = Client(await Credentials.load(cluster.env))
    try:
        resource, _, namespace = naming(obj)
        yield await locate(client, *resource.split("/"), namespace, "")
    finally:
        await client.close()


async def ask(cluster, obj, via=""):
    async with located(cluster, obj) as target:
        answers = await ask_all(Opener(target, 20, output=True, follow=False, via=via))
        await answers.close()
        return answers


class BlackHole:
    """A loopback port that takes connections and never answers, like a firewall that drops."""

    def __init__(self):
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._socket.getsockname()[1]}"
        self.callers = []
        self._thread = threading.Thread(target=self._accept)
        self._thread.start()

    def _accept(self):
        with suppress(OSError):
            while True:
                self.callers.append(self._socket.accept()[0])

    def close(self):
        self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        for each in (self._socket, *self.callers):
            each.close()


def invoke(cluster, *arguments, code=0):
    """Run a command within this process, which saves the half second of starting one."""
    done = CliRunner().invoke(_command, list(map(str, arguments)), env=cluster.env)
    assert done.exit_code == code, done.output
    assert done.exception is None or isinstance(done.exception, SystemExit), done.exception
    return done


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def _command(arguments):
    with mock.patch("sys.argv", ["trimtab", *arguments]), mock.patch("structlog.configure"):
        cli.main()

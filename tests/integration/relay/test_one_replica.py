"""`trimtab logs` and `trimtab why` against one runner, with default flags and scaffolded rights."""

import json
import os
import pty
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

import psutil
import pytest
import yaml
from aiohttp import web

from support.relay import (
    TRIMTAB,
    VERBS,
    ask,
    following,
    located,
    naming,
    replica_name,
    replicas,
    rule,
    trimtab,
)
from support.waiting import eventually
from trimtab.observe.relay import proofs, roster, wire
from trimtab.observe.relay.gate import MOST_CONNECTIONS
from trimtab.run import records
from trimtab.system import listeners
from trimtab.system.certificates import new_authority

pytestmark = pytest.mark.xdist_group("relay-one")

ROLE = """
- name: Greet
  debug: {msg: "hello {{ word | default('nobody') }}"}
- when: secrets | default(false)
  block:
    - name: Make up values
      set_fact: {password: "{{ 'swordfish' ~ 4711 }}", unused: "{{ 'draft' ~ 'value' }}"}
    - name: Print too early
      debug: {var: password}
    - name: Keep it
      kubernetes.core.k8s:
        definition:
          apiVersion: v1
          kind: Secret
          metadata: {name: login, namespace: "{{ ansible_operator_meta.namespace }}"}
          stringData: {password: "{{ password }}"}
    - name: Whisper
      debug: {msg: "{{ 'hush' ~ 'hush' }}"}
      no_log: true
    - name: Stumble
      fail: {msg: "with {{ password }}"}
      ignore_errors: true
- name: Flood
  debug: {msg: "{{ 'x' * 200000 }}"}
  loop: "{{ range(flood | default(0)) | list }}"
- name: Spoil the record
  file: {path: "{{ lookup('env', 'AWX_ISOLATED_DATA_DIR') }}/trimtab.jsonl", state: directory}
  when: spoil | default(false)
- name: Check the word
  fail: {msg: "a bad word"}
  when: word | default('') == 'bad'
"""
LEASES = rule("coordination.k8s.io", ["leases"], ["list"])


@pytest.fixture(scope="module")
def home(cluster):
    return cluster.new_namespace()


def kubeconfig_in(namespace, path):
    content = yaml.safe_load(path.read_text())
    content["contexts"][0]["context"]["namespace"] = namespace
    path.write_text(json.dumps(content))
    return path


def runner_account(project, home):
    account = project.cluster.new_account(home)
    things = ["things", "things/status", "things/finalizers"]
    project.cluster.grant(
        account, [rule(project.group, things, VERBS), rule("", ["secrets"], VERBS)]
    )
    path = project.cluster.kubeconfig_for(account, project.directory / "runner.kubeconfig")
    return account, kubeconfig_in(home, path)


@pytest.fixture(scope="module")
def operator(cluster, module_project, home):
    project = module_project
    project.watch(ROLE, finalizer={"name": f"{project.group}/done", "vars": {"word": "farewell"}})
    account, kubeconfig = runner_account(project, home)
    cluster.grant(account, [rule("coordination.k8s.io", ["leases"], VERBS)], home)
    operator = project.start(kubeconfig=kubeconfig).wait_ready()
    eventually(lambda: replicas(cluster, home))
    return operator


@pytest.fixture(scope="module")
def thing(module_project, operator):
    """A resource that has run twice, and is left alone."""
    thing = module_project.create({"word": "first"})
    operator.wait_success(thing)
    module_project.edit(thing, word="second", secrets=True)
    operator.wait_success(thing, 2)
    return thing


@pytest.mark.core
def test_logs_are_one_resources_readable_output_without_secrets(
    cluster, module_project, operator, thing
):
    operator.wait_success(module_project.create({"word": "neighbour"}))

    done = trimtab(cluster, "logs", *naming(thing))

    _, first, second = done.stdout.split("=== Run ")
    assert '"msg": "hello first"' in first and '"msg": "hello second"' in second
    assert "=== Trigger: edited: " in second and "\n=== Succeeded in " in second
    assert "\nTASK [thing : Keep it] ***" in second and "\nchanged: [localhost]\n" in second
    assert '"password": "********"' in second and "with ********" in second
    for unwanted in ("neighbour", "swordfish", "draftvalue", "hushhush", "task path:", "\x1b"):
        assert unwanted not in done.stdout
    assert not done.stderr
    for record in operator.root.rglob(records.FILE_NAME):
        assert "swordfish" not in record.read_text()
        assert record.stat().st_mode & 0o077 == 0


def test_why_gives_trigger_verdict_writes_and_next_run(cluster, operator, thing):
    answer = json.loads(trimtab(cluster, "why", *naming(thing), "-o", "json").stdout)

    assert answer["replica"] == {"name": replica_name(operator), "group": "default"}
    assert answer["next"]["cause"]["reason"] == "period"
    assert 9 * 3600 < answer["next"]["inSeconds"] <= 10 * 3600
    second, first = answer["runs"]
    assert [first["generation"], second["generation"]] == [1, 2]
    [cause] = second["causes"]
    assert (sorted(cause["fields"]), cause["manager"]) == (["spec.secrets", "spec.word"], "tests")
    assert second["state"] == "succeeded"
    assert [(w["verb"], w["object"]["name"]) for w in second["writes"]] == [("created", "login")]
    assert [(f["handling"], f["message"]) for f in second["failures"]] == [
        ("ignored", "with ********")
    ]
    assert "Keep it" in [each["task"] for each in second["slowestTasks"]]


def test_why_names_the_failing_task_in_colour_on_a_terminal(cluster, module_project, operator):
    bad = module_project.create({"word": "bad"})
    operator.wait_runs(bad)
    ours, theirs = pty.openpty()
    env = {**cluster.env, "TERM": "xterm", "NO_COLOR": ""}
    plural, name = f"things.v1.{module_project.group}", bad["metadata"]["name"]
    command = [*TRIMTAB, "why", plural, name, f"--namespace={module_project.namespace}"]

    with subprocess.Popen(command, env=env, stdout=theirs) as process:
        os.close(theirs)
        text = ""
        with suppress(OSError), os.fdopen(ours, "rb", 0) as terminal:
            while chunk := terminal.read(2**16):
                text += chunk.decode()
    module_project.edit(bad, word="mended")

    assert process.returncode == 0
    assert "\x1b[31m\x1b[1mfailed after " in text
    assert "Check the word" in text and "main.yml:" in text and "a bad word" in text


async def test_a_run_that_never_reached_ansible_is_on_record(cluster, module_project, operator):
    annotation = "ansible.sdk.operatorframework.io/reconcile-period"
    refused = module_project.create(annotations={annotation: "soon"})
    operator.wait_runs(refused)

    answers = await ask(cluster, refused)
    cluster.delete(refused)

    assert "'soon' is not a duration" in answers.history[0]["run"]["message"]


def test_a_slow_follower_is_told_what_it_lost_and_follows_to_the_end(
    cluster, module_project, operator, tmp_path
):
    followed = module_project.create({"word": "one"})
    operator.wait_success(followed)
    with following(cluster, tmp_path, followed) as logs:
        logs.wait_for("=== Succeeded")
        module_project.edit(followed, word="two")
        logs.wait_for("=== Succeeded", 2)

        logs.process.send_signal(signal.SIGSTOP)
        module_project.edit(followed, word="three", flood=16)
        operator.wait_success(followed, 3)
        assert operator.metric("trimtab_relay_dropped_events_total") > 0
        logs.process.send_signal(signal.SIGCONT)
        logs.wait_for("=== Succeeded", 3)
        assert "events were lost, because they were not read in time" in logs.err

        module_project.edit(followed, flood=0)
        logs.wait_for("=== Succeeded", 4)
        cluster.delete(followed)
        assert logs.process.wait(120) == 0
        assert [logs.out.count(f"hello {word}") for word in ("one", "two", "farewell")] == [1, 1, 1]
        assert "is gone" in logs.err
    eventually(lambda: operator.metric("trimtab_relay_clients") == 0)


def test_a_record_that_cannot_be_written_is_said_once_and_fails_no_run(module_project, operator):
    spoilt = module_project.create({"spoil": True})
    operator.wait_success(spoilt)
    module_project.edit(spoilt, word="again")
    operator.wait_success(spoilt, 2)

    operator.wait_for("Cannot keep the history")
    assert len(operator.logs("Cannot keep the history")) == 1


def test_a_viewer_needs_to_get_the_resource_and_to_list_leases(
    cluster, module_project, home, thing, tmp_path
):
    viewer = cluster.new_account(module_project.namespace)
    credential = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "kind": "ExecCredential",
        "status": {"token": cluster.token(viewer)},
    }
    plugin = {
        "apiVersion": credential["apiVersion"],
        "command": sys.executable,
        "args": ["-c", f"print({json.dumps(credential)!r})"],
    }
    kubeconfig = cluster.write_kubeconfig(tmp_path / "viewer", {"exec": plugin})
    kubeconfig_in(module_project.namespace, kubeconfig)
    logs = ["logs", naming(thing)[0], "--kubeconfig", kubeconfig, "--runs=1", "-o", "json"]
    logs.append("--context=trimtab-sandbox")
    assert "--operator-namespace" in trimtab(cluster, *logs, code=1).stderr

    cluster.grant(viewer, [LEASES], home)
    refusal = trimtab(cluster, *logs, f"--operator-namespace={home}", code=1)
    assert 'cannot get resource "things"' in refusal.stderr and not refusal.stdout

    cluster.grant(
        viewer, [rule(module_project.group, ["things"], ["get"])], viewer["metadata"]["namespace"]
    )
    cluster.grant(viewer, [rule("", ["namespaces"], ["list"])])
    lines = [json.loads(line) for line in trimtab(cluster, *logs).stdout.splitlines()]
    assert [line["type"] for line in lines if line["type"] != "output"] == ["started", "ended"]
    assert any("hello second" in line.get("text", "") for line in lines)


async def test_the_replica_refuses_callers_without_a_proof(cluster, operator, thing):
    async with located(cluster, thing) as target:
        [replica], resource = await target.replicas(), await target.read()
    key, fingerprint = target.key, replica.fingerprint
    question = wire.Question(
        **key.gvk._asdict(),
        namespace=key.namespace,
        name=key.name,
        runs=1,
        output=True,
        follow=False,
        uid=resource["metadata"]["uid"],
        replica=replica.name,
        passcode=replica.passcode,
    )

    async def answer(**changes):
        async with wire.dial(replica.address, fingerprint, 60) as line:
            try:
                return (await line.ask(question.model_copy(update=changes)))["type"]
            except wire.RelayError as error:
                return str(error)

    def proof(obj=resource, fingerprint=fingerprint, passcode=replica.passcode):
        return proofs.of_reading("viewer", obj, fingerprint, passcode)

    assert await answer(proof=proof()) == "admitted"
    unproven = "the caller has not shown that it may get this"
    assert await answer() == await answer(name="absent") == unproven
    assert await answer(proof=proof(thing)) == unproven, "an old copy of the resource"
    assert await answer(proof=proof(fingerprint=b"another replica's")) == unproven
    assert "passcode" in await answer(passcode="old", proof=proof(passcode="old"))
    assert "no sense" in await answer(runs=0)
    as_peer = question.model_copy(update={"peer": "stranger"})
    signature = proofs.sign(new_authority("stranger").key, as_peer, fingerprint)
    assert "no peer" in await answer(peer="stranger", proof=signature)
    with pytest.raises(wire.RelayError, match="something else listens"):
        async with wire.dial(replica.address, bytes(32), 60):
            pass
    assert operator.metric("trimtab_relay_refusals_total", reason="unproven") >= 4


async def test_a_planted_lease_gets_no_credential_and_is_not_believed(
    cluster, namespace, home, operator, thing
):
    heard, keys = [], new_authority("impostor")

    async def echo_the_proof(request):
        await (caller := web.WebSocketResponse()).prepare(request)
        question = await caller.receive_json()
        heard.append((dict(request.headers), question))
        await caller.send_json({"type": "admitted", "proof": question["proof"]})
        return caller

    (app := web.Application()).router.add_get(wire.PATH, echo_the_proof)
    door = socket.create_server(("127.0.0.1", 0))
    listener = await listeners.serve(app, door, keys.server_context())
    planted = replicas(cluster, home)[replica_name(operator)] | {
        "address": f"127.0.0.1:{door.getsockname()[1]}",
        "certificate": keys.certificate_pem.decode(),
    }
    metadata = {
        "name": "planted",
        "labels": {roster.LABEL: planted["operator"]},
        "annotations": {roster.ANNOTATION: json.dumps(planted)},
    }
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata}
    lease = cluster.apply(lease | {"spec": {"leaseDurationSeconds": 600}}, namespace)
    try:
        answers = await ask(cluster, thing)
    finally:
        cluster.delete(lease)
        await listener.close()

    assert answers.holder and "has not shown that it may get" in str(*answers.misses)
    [(headers, question)] = heard
    assert "Authorization" not in headers and thing["metadata"]["uid"] not in str(question)


def test_a_crowd_of_idle_callers_takes_few_descriptors(module_project, operator):
    address = ("127.0.0.1", operator.port("--relay-bind-address"))
    with ExitStack() as stack:
        for _ in range(MOST_CONNECTIONS + 20):
            last = stack.enter_context(socket.create_connection(address, timeout=30))
        assert last.recv(1) == b""
        connections = psutil.Process(operator.process.pid).net_connections()
        inside = [each for each in connections if each.laddr == address and each.raddr]
        assert len(inside) <= MOST_CONNECTIONS
        operator.wait_success(module_project.create())


def test_mistakes_exit_1_with_the_cause(cluster, module_project, thing):
    kind = f"thing.{module_project.group}"
    assert '"absent" not found' in trimtab(cluster, "why", f"{kind}/absent", code=1).stderr
    unknown = trimtab(cluster, "logs", "unicorn/blog", code=1).stderr
    assert 'no running operator that watches "unicorn"' in unknown and "Thing." in unknown


def test_nothing_listens_off_loopback(operator):
    connections = psutil.Process(operator.process.pid).net_connections()
    listening = {each.laddr for each in connections if each.status == "LISTEN"}
    assert ("127.0.0.1", operator.port("--relay-bind-address")) in listening
    assert {each.ip for each in listening} == {"127.0.0.1"}


def test_without_its_port_and_its_rights_the_runner_says_so_once_and_works(project, operator):
    project.watch("- debug: {msg: hello}")
    _, kubeconfig = runner_account(project, project.namespace)
    taken = f"--relay-bind-address=127.0.0.1:{operator.port('--relay-bind-address')}"

    second = project.start(taken, kubeconfig=kubeconfig)

    second.wait_for("Cannot keep the relay's Lease")
    second.wait_success(project.create())
    assert "cannot listen" in second.wait_for("Peers cannot reach this replica")["error"]
    assert len(second.logs("Cannot keep the relay's Lease")) == 1
    assert second.stop() == 0

"""`skipUnchanged` on real parts. A wrong skip is a false success, so real runs are the judge."""

import base64
import hashlib
import json
import os
import random

import pytest

from support.cluster import unique
from support.operator import config_map, crd
from support.relay import trimtab
from support.scaffold import Scaffold
from support.waiting import eventually
from trimtab.model.objects import GVK, Key
from trimtab.model.shards import shard_of

SKIPPED = "Run skipped"
LEASE = ("coordination.k8s.io/v1", "Lease")
SEED = os.environ.get("TRIMTAB_TEST_SEED")
"""With one, every change is tried. Without, only one of those that take a restart."""

# It publishes all that it sees, so any input that has changed makes a real run write.
MIRROR = """
- kubernetes.core.k8s:
    definition:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: seen, namespace: "{{ here }}"}
      data: {all: "{{ seen | to_json(sort_keys=true) | b64encode }}"}
  vars:
    here: "{{ ansible_operator_meta.namespace }}"
    me: "{{ lookup('vars', whole) }}"
    seen:
      - "{{ [me.spec, me.metadata.labels | d, me.metadata.annotations.note | d] }}"
      - "{{ (me.status | d({})).note | d }}"
      - "{{ q('k8s', kind='Secret', resource_name='read', namespace=here)[0].data }}"
      - "{{ q('k8s', kind='ConfigMap', resource_name='late', namespace=here) | length }}"
      - "{{ q('k8s', kind='ConfigMap', label_selector='in=yes', namespace=here)
            | map(attribute='data') }}"
      - "{{ q('k8s', kind='Service', field_selector='metadata.name=web', namespace=here)
            | map(attribute='status') }}"
      - "{{ group ~ '.later' in q('k8s', cluster_info='api_groups') | flatten }}"
      - "{{ [lookup('template', 'text.j2'), lookup('file', role_path ~ '/../../notes.txt')] }}"
      - "{{ [lookup('env', 'COLOUR'), lookup('env', 'POD_NAME'), flavour] }}"
"""


def skips(operator, obj):
    return len(operator.logs(SKIPPED, name=obj["metadata"]["name"]))


def wait_skips(operator, obj, more=1):
    count = skips(operator, obj) + more
    operator.wait_for(SKIPPED, name=obj["metadata"]["name"], count=count)


def ask_for_a_run(cluster, operator, obj):
    """Return its verdict."""
    count = len(operator.causes(obj)) + 1
    cluster.patch(obj, {"metadata": {"annotations": {"trimtab/reconcile": unique("now")}}})
    return operator.wait_success(obj, count)


def why(cluster, obj, *arguments):
    name, namespace = obj["metadata"]["name"], obj["metadata"]["namespace"]
    kind = f"{obj['kind']}.{obj['apiVersion'].partition('/')[0]}"
    return trimtab(cluster, "why", f"{kind}/{name}", "-n", namespace, *arguments).stdout


@pytest.mark.slow
def test_whichever_input_changes_a_real_run_after_a_skip_finds_nothing_to_do(cluster, project):
    chance, here = random.Random(SEED or "1"), project.namespace
    environment = {"COLOUR": "red", "POD_NAME": "one", "NODE_NAME": "one"}
    whole = f"_{project.group}_thing".replace(".", "_").replace("-", "_")
    variables = {"whole": whole, "group": project.group, "flavour": "plain"}
    # Nothing but the period starts a pass, so each change is for the comparison to find.
    keys = {"skipUnchanged": True, "watchDependentResources": False, "reconcilePeriod": "500ms"}
    project.watch(MIRROR, vars=variables, **keys)

    def word():
        return f"w{chance.getrandbits(40):x}"

    def put(obj):
        return cluster.apply(obj, here)

    def secret():
        data = {"stringData": {"password": word()}}
        return put({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "read"}, **data})

    def member(name, is_in="yes"):
        return put(config_map(name, {"a": word()}, labels={"in": is_in}))

    def start(**changes):
        environment.update(changes)
        for earlier in project.operators:
            earlier.stop()
        project.start(f"--leader-election-namespace={here}", **environment)

    def configure():
        project.watches[0]["vars"]["flavour"] = word()
        project.write("watches.yaml", json.dumps(project.watches))
        start()

    def annotate(obj):
        cluster.patch(obj, {"metadata": {"annotations": {"note": word()}}})

    def set_status(obj, status):
        cluster.patch(obj, {"status": status}, subresource="status")

    project.write("roles/thing/templates/text.j2", word())
    project.write("notes.txt", word())
    secret()
    leaving, going = member("leaving"), member("going")
    spec = {"type": "LoadBalancer", "ports": [{"port": 80}], "allocateLoadBalancerNodePorts": False}
    web = put({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": spec})
    thing = project.create(annotations={"note": word()})
    output = config_map("seen", namespace=here)
    inputs = {
        "a label": lambda: cluster.patch(thing, {"metadata": {"labels": {"a": word()}}}),
        "an annotation": lambda: annotate(thing),
        "the status": lambda: set_status(thing, {"note": word()}),
        "a Secret": secret,
        "an absence": lambda: put(config_map("late")),
        "a new member of a list": lambda: member(word()),
        "a member's label": lambda: cluster.patch(leaving, {"metadata": {"labels": {"in": "no"}}}),
        "a member's deletion": lambda: cluster.delete(going),
        "another's status": lambda: set_status(
            web, {"loadBalancer": {"ingress": [{"hostname": word()}]}}
        ),
        "what it wrote": lambda: cluster.patch(output, {"data": {"all": word()}}),
        "discovery": lambda: cluster.apply(crd(f"{project.group}.later", "Later")),
        "a template": lambda: project.write("roles/thing/templates/text.j2", word()),
        "a file of the project": lambda: project.write("notes.txt", word()),
    }
    restarts = {
        "the environment": lambda: start(COLOUR=word()),
        "the identity that it reads": lambda: start(POD_NAME=word()),
        "the watch": configure,
    }
    inputs |= restarts if SEED else dict(chance.sample(list(restarts.items()), 1))
    others = {
        "an object that it does not read": lambda: member(word(), "no"),
        "a file that it does not read": lambda: project.write("README.md", word()),
        **({"the identity that it does not read": lambda: start(NODE_NAME=word())} if SEED else {}),
    }
    start()
    wait_skips(project.operators[-1], thing)
    assert len(project.operators[-1].causes(thing)) >= 2

    def plays():
        return sum(len(each.causes(thing)) for each in project.operators)

    for name, change in chance.sample([*inputs.items(), *others.items()], len(inputs | others)):
        before, seen = plays(), cluster.refresh(output)
        change()
        # The first of the two may have fallen due before the change.
        wait_skips(operator := project.operators[-1], thing, 2)
        if not (played := plays() > before):
            assert ask_for_a_run(cluster, operator, thing)["writes"] == 0, f"a wrong skip: {name}"
            wait_skips(operator, thing)
        assert played == (cluster.refresh(output) != seen) == (name in inputs), name


@pytest.mark.usefixtures("kustomize")
@pytest.mark.slow
def test_the_scaffold_is_skipped_under_its_own_rights_and_misses_no_change(cluster, project):
    name, password = unique("operator"), "hunter2-hunter2"
    Scaffold(project.directory, "Thing", project.group, name=name)
    cluster.kubectl("apply", "-k", project.directory / "config")
    eventually(lambda: cluster.list(f"{project.group}/v1", "Thing") or 1)
    home = f"{name}-system"
    account = cluster.get("v1", "ServiceAccount", name, home)
    kubeconfig = cluster.kubeconfig_for(account, project.directory / "kubeconfig")

    def start(pod):
        arguments = (*project.election(), f"--leader-election-namespace={home}", "--shards=2")
        return project.start(*arguments, kubeconfig=kubeconfig, HOSTNAME=pod, PASSWORD=password)

    def receipts():
        leases = cluster.list(*LEASE, home)
        noted = [each["metadata"].get("annotations", {}) for each in leases]
        return {each["trimtab/resource"].split("/")[1]: each for each in noted if len(each) == 2}

    def reader_in(shard):
        """The shard that is taken last finds its kinds already watched, for the other's sake."""
        kind, here = GVK(project.group, "v1", "Thing"), project.namespace
        name = next(f"r{n}" for n in range(99) if shard_of(Key(kind, here, f"r{n}"), 2) == shard)
        cluster.apply(config_map(name, {"a": "b"}), here)
        return project.create({"defaultsFrom": name}, name=name)

    readers, gone = [reader_in(0), reader_in(1)], project.create(name="gone")
    names, kept = [each["metadata"]["name"] for each in readers], readers[0]
    first = start("first")
    for thing in (*readers, gone):
        first.wait_success(thing)
        assert thing["metadata"]["name"] not in receipts()
        ask_for_a_run(cluster, first, thing)
    stored = base64.b64decode(receipts()[names[0]]["trimtab/receipt"])
    assert len(stored) < 1500
    for text in (b"-settings", hashlib.sha256(password.encode()).hexdigest()[:12].encode()):
        assert text not in stored
    assert first.stop() == 0
    cluster.delete(gone)

    second = start("second")
    second.wait_for(SKIPPED, count=2)
    eventually(lambda: receipts().keys() == set(names))
    assert second.metric("trimtab_skipped_runs_total") == 2
    assert "skipped one pass" in why(cluster, kept)
    listed = trimtab(
        cluster, "get", f"things.{project.group}", "-n", project.namespace, "-o", "json"
    )
    items = json.loads(listed.stdout)["items"]
    [last] = [each["lastRun"] for each in items if each["resource"]["name"] == names[0]]
    assert (last["state"], last["id"]) == ("succeeded", first.wait_runs(kept, 2)["job"])
    assert not second.logs("Run started")

    # This process has played nothing, and yet it follows what they own and what they read.
    cluster.delete(settings := config_map(f"{names[0]}-settings", namespace=project.namespace))
    second.wait_success(kept)
    assert cluster.refresh(settings)
    for each in names:
        cluster.delete(config_map(each, namespace=project.namespace))
        assert "does not exist" in second.wait_for("Run failed", name=each)["error"]
    assert not receipts()
    assert not [each for each in project.operators if each.logs(level="warning")]


NEVER = {
    "clock": ("- {name: Stamp, debug: {msg: '{{ now() }}'}}", 'task "Stamp" reached outside'),
    "metric": (
        "- {name: Count, trimtab.k8s.metric: {name: a, description: A, gauge: {set: 1}}}",
        'task "Count" sets a metric',
    ),
    "requeue": ("- {trimtab.k8s.requeue_after: {time: 1h}}", "asked to be run again"),
    "refused": (
        "- {name: Peek, trimtab.k8s.info: {kind: Node, api_version: v1}, ignore_errors: true}",
        'task "Peek" got 403',
    ),
}


def test_what_cannot_be_vouched_for_is_played(cluster, project):
    tasks = [f"{task[:-1]}, when: way == '{way}'}}" for way, (task, _) in NEVER.items()]
    read = "- trimtab.k8s.info: {kind: ConfigMap, api_version: v1, name: a, namespace: default}"
    keys = {"skipUnchanged": True, "manageStatus": False, "reconcilePeriod": "1s"}
    project.watch([*tasks, read], **keys)
    here = project.namespace
    account = cluster.new_account(here)

    def grant(group, resource, namespace=None):
        rules = [{"apiGroups": [group], "resources": [resource], "verbs": ["*"]}]
        return cluster.grant(account, rules, namespace)

    grant(project.group, "things")
    grant("coordination.k8s.io", "leases", here)
    may_read = grant("", "configmaps")
    kubeconfig = cluster.kubeconfig_for(account, project.directory / "kubeconfig")
    operator = project.start(f"--leader-election-namespace={here}", kubeconfig=kubeconfig)
    plain = project.create({"way": "plain"})
    operator.wait_success(plain, 2)
    grant("", "secrets", here)
    wait_skips(operator, plain)
    assert len(operator.logs("skipUnchanged cannot keep")) == 1

    once = {"ansible.sdk.operatorframework.io/reconcile-period": "1h"}
    for way, (_, reason) in NEVER.items():
        operator.wait_success(thing := project.create({"way": way}, annotations=once))
        assert reason in json.loads(why(cluster, thing, "-o", "json"))["mustPlay"]

    runs = len(operator.causes(plain))
    cluster.delete(may_read)
    assert "forbidden" in operator.wait_runs(plain, runs + 1)["error"]

"""Generated histories of a set, played by `resources` in one namespace and by kubectl in another.

Another tool installs. We take over, edit, prune and remove, and some of our runs are cut off after
a few writes. After each step both namespaces hold the same, and nobody else's object is gone.
TRIMTAB_TEST_HISTORIES says how many to play.
"""

import json
import os
import random

import pytest

from support.charts import write_chart
from support.collection import actions, call_module, succeeds
from support.collection_objects import (
    claim,
    config_map,
    manifest,
    pod_template,
    secret,
    service,
    with_metadata,
    workload,
)
from support.gateway import Gateway
from trimtab.system.certificates import issue, new_authority

pytestmark = pytest.mark.slow

LOCKS = "ansible_collections.trimtab.k8s.plugins.module_utils._apply.lock"
KINDS = "deployments,statefulsets,cronjobs,services,configmaps,secrets,roles"
INSTALLERS = {
    "kubectl": ["apply"],
    "server-side": ["apply", "--server-side"],
    "kubernetes.core": ["create", "--field-manager=OpenAPI-Generator"],
    "helm": None,
    "create": ["create"],
}
TOOLS_MARKS = ("kubernetes.io/", "helm.sh/")


def some(rng, **options):
    return {key: value for key, value in options.items() if rng.random() < 0.5}


def words(rng, *keys):
    return {key: rng.choice("wxz") for key in rng.sample(keys, rng.randint(1, len(keys)))}


def pods(rng):
    """Options for `pod_template`."""
    source = {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    env = [
        {"name": name, **(source if value == "z" else {"value": value})}
        for name, value in words(rng, "A", "B", "C").items()
    ]
    probe = rng.choice([{"httpGet": {"port": 80}}, {"tcpSocket": {"port": 80}}])
    volume = {"name": "v", **rng.choice([{"emptyDir": {}}, {"configMap": {"name": "settings"}}])}
    return {
        "image": f"localhost/app:{rng.randint(1, 3)}",
        "pod": some(rng, volumes=[volume], nodeSelector=words(rng, "a", "b")),
        **some(
            rng,
            env=env,
            readinessProbe=probe,
            args=list(words(rng, "-a", "-b")),
            ports=[{"containerPort": port} for port in rng.sample([80, 81, 82], 2)],
            resources={"limits": {"cpu": rng.choice(["1", "500m"])}},
        ),
    }


def release(rng):
    strategy = rng.choice([{"type": "Recreate"}, {"rollingUpdate": {"maxSurge": 2}}])
    web = workload("web", spec={"replicas": 0, **some(rng, strategy=strategy)}, **pods(rng))
    if rng.random() < 0.5:
        web["spec"]["template"]["spec"]["containers"].append({"name": "side", "image": "side:1"})
    template = pod_template("nightly", **pods(rng))
    template["spec"]["restartPolicy"] = "Never"
    nightly = {
        "schedule": "0 0 1 1 *",
        "suspend": True,
        "jobTemplate": {"spec": {"template": template}},
    }
    ports = [{"name": f"p{port}", "port": port} for port in rng.sample([80, 81, 82], 2)]
    rule = {"apiGroups": [""], "resources": list(words(rng, "pods", "events")), "verbs": ["get"]}
    optional = some(
        rng,
        a=workload("db", kind="StatefulSet", spec={"replicas": 0}, **pods(rng)),
        b=manifest("batch/v1", "CronJob", "nightly", spec=nightly),
        c=service("web", ports=ports, **some(rng, type="NodePort", sessionAffinity="ClientIP")),
        d=config_map("settings", **words(rng, "a", "b", "c")),
        e={**secret("login"), "data": dict.fromkeys(words(rng, "a", "b", "c"), "dg==")},
        f=manifest("rbac.authorization.k8s.io/v1", "Role", "reader", rules=[rule]),
    )
    return [
        with_metadata(
            obj, **some(rng, labels=words(rng, "a", "b"), annotations=words(rng, "a", "b"))
        )
        for obj in (web, *optional.values())
    ]


def comparable(value, key=""):
    """Leave out what is allocated and what the tools note, and sort what has no order."""
    if isinstance(value, list):
        items = [comparable(item) for item in value]
        is_set = key in ("env", "ports")
        return sorted(items, key=lambda item: json.dumps(item, sort_keys=True)) if is_set else items
    if not isinstance(value, dict):
        return value
    varies = {"status", "clusterIP", "clusterIPs", "nodePort", "namespace", "uid"}
    varies |= {"creationTimestamp", "generation", "resourceVersion"}
    kept = {k: comparable(v, k) for k, v in value.items() if k not in varies}
    return {k: v for k, v in kept.items() if v != {} and not any(m in k for m in TOOLS_MARKS)}


def holdings(cluster, namespace):
    found = json.loads(cluster.kubectl("get", KINDS, "-n", namespace, "-ojson"))["items"]
    return {
        f"{obj['kind']}/{name}": comparable(obj)
        for obj in found
        if not (name := obj["metadata"]["name"]).startswith(
            ("shop", "grant", "kube-root", "sh.helm")
        )
    }


def kubectl(cluster, namespace, objects, *command):
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    cluster.kubectl(*command, "-n", namespace, "-f-", input=text)


@pytest.fixture
def cut_off(cluster, namespace, tmp_path, monkeypatch):
    """Run `resources`, and let none of its requests through after a number of writes."""
    monkeypatch.setattr(f"{LOCKS}.ABANDONED_SECONDS", 1)
    account = cluster.new_account(namespace)
    cluster.grant(account, [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}], namespace)
    authority = new_authority("gateway")
    with Gateway(cluster, issue(authority, "g", hosts=["127.0.0.1"]).server_context()) as gateway:
        trusted = authority.write(tmp_path, "ca")[0]
        access = {"host": gateway.url, "ca_cert": trusted, "api_key": cluster.token(account)}

        def run(writes, **options):
            def interfere(_seen):
                made = [r for r in gateway.seen if r.method != "GET" and "dryRun" not in r.path]
                return (400, {}) if len(made) > writes else None

            gateway.seen, gateway.interfere = [], interfere
            call_module("resources", cluster, **access, **options)

        yield run


@pytest.mark.parametrize("seed", range(int(os.environ.get("TRIMTAB_TEST_HISTORIES", 3))))
def test_a_history_leaves_what_kubectl_leaves(cluster, namespace, cut_off, helm, tmp_path, seed):
    rng, theirs = random.Random(seed), cluster.new_namespace()
    options = {"namespace": namespace, "apply_set": "shop"}
    objects = release(rng)
    if command := list(INSTALLERS.values())[seed % len(INSTALLERS)]:
        kubectl(cluster, namespace, objects, *command)
    else:
        helm("install", "shop", write_chart(tmp_path / "chart", *objects), "-n", namespace)
    kubectl(cluster, theirs, objects, "apply")
    for each in (namespace, theirs):
        cluster.patch(workload("web", each), {"metadata": {"annotations": {"by-hand": "yes"}}})
        cluster.apply(secret("bystander", each, k="v"), manager="controller")

    data = claim("data", namespace)
    for step in range(5):
        before, objects = objects, release(rng)
        names = {(obj["kind"], obj["metadata"]["name"]) for obj in objects}
        dropped = [obj for obj in before if (obj["kind"], obj["metadata"]["name"]) not in names]
        if step == 0:  # What we never had is not ours to prune.
            objects, dropped = objects + dropped, []
        task = {
            **options,
            "definition": objects + [data] * (step == 1),
            "force_conflicts": not step,
        }
        if rng.random() < 0.5:
            # After the takeover, the run that is cut off may have had other manifests.
            other = {"definition": release(rng)} if step and rng.random() < 0.5 else {}
            cut_off(rng.randint(1, 5), **task | other)
        forecast = succeeds("resources", cluster, check_mode=True, **task)
        assert actions(succeeds("resources", cluster, **task)) == actions(forecast)
        assert not succeeds("resources", cluster, **task)["changed"]

        kubectl(cluster, theirs, objects, "apply")
        if dropped:
            kubectl(cluster, theirs, dropped, "delete")
        assert holdings(cluster, namespace) == holdings(cluster, theirs)
        labels = cluster.refresh(workload("web", namespace))["metadata"]["labels"]
        copied = {key: value for key, value in labels.items() if "/" in key}
        bystander = with_metadata(secret("bystander", namespace, k="v"), labels=copied)
        cluster.apply(bystander, manager="controller")

    cut_off(rng.randint(1, 3), state="absent", **options)
    result = succeeds("resources", cluster, state="absent", wait=True, **options)
    assert list(holdings(cluster, namespace)) == ["Secret/bystander"]
    assert [each["name"] for each in result["kept"]] == ["data"]
    assert "deletionTimestamp" not in cluster.refresh(data)["metadata"]

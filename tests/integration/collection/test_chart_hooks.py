"""A chart in the operator module: its hooks, and what it generates."""

import json

import pytest

from support.charts import hook, killed_before, write_chart
from support.cluster import unique
from support.collection import actions, fails, run_playbook, succeeds
from support.collection_objects import config_map, crd, job, manifest, meanwhile, widget

EVENTS = [f"{s}-{a}" for a in ("install", "upgrade", "rollback", "delete") for s in ("pre", "post")]


@pytest.fixture
def options(helm, namespace, tmp_path):
    return {"env": helm.env, "name": "shop", "namespace": namespace, "src": tmp_path / "demo"}


def events(result):
    return [each["event"] for each in result.get("hooks", ())]


def removal(options):
    return {"name": options["name"], "namespace": options["namespace"], "state": "absent"}


def ending_pods(cluster, namespace, phase):
    def end():
        for pod in cluster.list("v1", "Pod", namespace):
            if pod["status"]["phase"] == "Pending":
                cluster.patch(pod, {"status": {"phase": phase}}, subresource="status")

    return meanwhile(end)


def test_each_hook_runs_at_its_moment_and_no_other(cluster, namespace, options):
    hooks = [hook(config_map(event), event) for event in (*EVENTS, "test")]
    main = config_map("main", size="{{ .Values.size }}", upgrade="{{ .Release.IsUpgrade }}")
    write_chart(options["src"], main, *hooks)

    def touched(**more):
        result = succeeds("operator", cluster, **more)
        done = [o["name"] for o in result["objects"] if o["action"] != "unchanged"]
        return [name for name in done if not name.startswith("trimtab-")]

    forecast = succeeds("operator", cluster, check_mode=True, **options)
    assert events(forecast) == ["pre-install", "post-install"]
    assert cluster.get("v1", "ConfigMap", "pre-install", namespace) is None

    assert touched(**options) == ["pre-install", "main", "post-install"]
    assert touched(**options) == []
    assert cluster.get("v1", "ConfigMap", "main", namespace)["data"]["upgrade"] == "false"
    assert touched(values={"size": 2}, **options) == ["pre-upgrade", "main", "post-upgrade"]
    assert touched(values={"size": 2}, **options) == []
    assert cluster.get("v1", "ConfigMap", "main", namespace)["data"]["upgrade"] == "true"
    assert touched(**removal(options)) == ["pre-delete", "main", "post-delete"]
    assert touched(state="absent", **options) == []
    assert cluster.list("v1", "Secret", namespace) == []


def test_weights_and_delete_policies(cluster, namespace, options):
    write_chart(
        options["src"],
        config_map("main"),
        hook(config_map("a"), "pre-install", weight=10),
        hook(config_map("b"), "pre-install", weight=9, delete_policy="hook-succeeded"),
        hook(config_map("c"), "pre-install, post-install", weight=-1),
    )
    result = succeeds("operator", cluster, **options)
    steps = [f"{o['action']} {o['name']}" for o in result["objects"] if len(o["name"]) == 1]
    assert steps == ["created c", "created b", "created a", "deleted b", "deleted c", "created c"]


def test_a_failed_hook_fails_the_task_and_runs_on_the_rerun(cluster, namespace, options):
    migrate = hook(job("migrate"), "pre-install", delete_policy="hook-succeeded")
    write_chart(options["src"], config_map("main"), migrate)
    with ending_pods(cluster, namespace, "Failed"):
        result = fails("operator", cluster, wait=False, **options)
    assert "The pre-install hook demo/templates/1.yaml" in result["msg"]
    assert result["diagnoses"][0]["name"] == "migrate"
    assert cluster.get("v1", "ConfigMap", "main", namespace) is None

    with ending_pods(cluster, namespace, "Succeeded"):
        assert events(succeeds("operator", cluster, **options)) == ["pre-install"]
    assert cluster.list("batch/v1", "Job", namespace) == []


def test_a_killed_runs_hooks_run_on_the_rerun(cluster, options):
    write_chart(options["src"], config_map("main"), *(hook(config_map(e), e) for e in EVENTS))
    with killed_before("PATCH", "/post-install"):
        succeeds("operator", cluster, **options)
    assert events(succeeds("operator", cluster, **options)) == ["pre-install", "post-install"]
    with killed_before("PATCH", "/post-delete"):
        succeeds("operator", cluster, **removal(options))
    assert events(succeeds("operator", cluster, **removal(options))) == ["post-delete"]


def test_a_bad_hook_is_refused_before_any_write(cluster, namespace, options):
    cluster.apply(config_map("theirs", namespace))
    for bad, refusal in (
        (config_map("theirs"), "is no hook and is not ours"),
        (job("invalid", image=""), "image: Required value"),
    ):
        write_chart(options["src"], config_map("main"), hook(bad, "post-install"))
        result = fails("operator", cluster, **options)
        assert refusal in result["msg"]
        assert not result["changed"]
    assert events(succeeds("operator", cluster, run_hooks=False, **options)) == []


def test_the_namespace_and_the_crds_come_before_the_first_hook(cluster, group, options):
    seed = hook(widget(group, "seed"), "pre-install")
    write_chart(options["src"], config_map("main"), seed, crds=[crd(group)])
    options["namespace"] = unique("new")
    assert succeeds("operator", cluster, check_mode=True, **options)["changed"]
    assert actions(succeeds("operator", cluster, **options))["Widget/seed"] == "created"
    assert not succeeds("operator", cluster, **options)["changed"]

    second = succeeds("operator", cluster, **options | {"namespace": unique("second")})
    assert f"CustomResourceDefinition/widgets.{group}" not in actions(second)


def test_what_a_chart_generates_lasts_until_its_input_changes(cluster, namespace, options):
    there = cluster.apply(config_map("there", namespace, colour="teal"))
    login = {
        "password": "{{ randAlphaNum 20 }}",
        "time": "{{ now | unixEpoch }}",
        "colour": '{{ (lookup "v1" "ConfigMap" .Release.Namespace "there").data.colour }}',
    }
    once = '{{ if not (lookup "v1" "ConfigMap" .Release.Namespace "once") }}\n%s\n{{ end }}'
    write_chart(
        options["src"],
        manifest("v1", "Secret", "login", stringData=login),
        once % json.dumps(config_map("once")),
        hook(config_map("run-{{ randAlpha 8 | lower }}"), "pre-upgrade"),
    )
    succeeds("operator", cluster, **options)
    first = cluster.get("v1", "Secret", "login", namespace)
    assert not succeeds("operator", cluster, **options)["changed"]

    cluster.patch(there, {"data": {"colour": "red"}})
    succeeds("operator", cluster, **options)
    assert cluster.refresh(first)["data"] == first["data"] | {"colour": "cmVk"}

    upgrade = succeeds("operator", cluster, values={"other": 1}, check_mode=True, **options)
    assert "generates new content for the Secrets login" in upgrade["warnings"][0]


@pytest.mark.core
def test_the_role_installs_a_chart_and_shows_no_secret_value(cluster, namespace, options, tmp_path):
    settings = config_map("main", url="db://{{ .Values.password }}@{{ .Values.host }}")
    write_chart(options["src"], settings)
    (tmp_path / "site.yaml").write_text("host: db.internal\n")
    entry = {"name": "shop", "namespace": namespace, "src": "demo", "values_files": "site.yaml"}
    entry["values"] = {"password": "hunter2-hunter2"}
    (tmp_path / "operators.yml").write_text(json.dumps({"operator_instances": [entry]}))
    arguments = ("trimtab.k8s.operators", "-e", "@operators.yml", "--diff", "-vvv")
    done = run_playbook(*arguments, directory=tmp_path, cluster=cluster, env=options["env"])
    url = cluster.get("v1", "ConfigMap", "main", namespace)["data"]["url"]
    assert url == "db://hunter2-hunter2@db.internal"
    assert "hunter2" not in done.stdout

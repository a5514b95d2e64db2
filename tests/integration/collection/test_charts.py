"""A Helm chart as a source, rendered by the real helm for a real API server."""

import json

import pytest

from support.charts import hook, serving, write_chart
from support.collection import actions, fails, succeeds
from support.collection_objects import config_map, crd, manifest, widget

both_helms = pytest.mark.parametrize("helm", [3, 4], indirect=True)
RANDOM = manifest("v1", "Secret", "login", stringData={"password": "{{ randAlphaNum 20 }}"})


@pytest.fixture
def options(helm, namespace, tmp_path):
    return {"env": helm.env, "namespace": namespace, "src": tmp_path / "demo"}


@both_helms
def test_a_chart_is_rendered_for_this_cluster(cluster, namespace, group, options):
    cluster.apply(config_map("there", namespace, colour="teal"))
    facts = config_map(
        "facts",
        release="{{ .Release.Name }} {{ .Release.Namespace }}",
        server="{{ .Capabilities.KubeVersion.Version }}",
        served='{{ .Capabilities.APIVersions.Has "policy/v1" }}',
        retired='{{ .Capabilities.APIVersions.Has "policy/v1beta1" }}',
        own=f'{{{{ .Capabilities.APIVersions.Has "{group}/v1/Widget" }}}}',
        found='{{ (lookup "v1" "ConfigMap" .Release.Namespace "there").data.colour }}',
        missed=f'{{{{ lookup "{group}/v1" "Widget" .Release.Namespace "none" | len }}}}',
    )
    test = hook(config_map("test"), "test")
    write_chart(options["src"], facts, widget(group, "first"), test, crds=[crd(group)])

    forecast = succeeds("resources", cluster, check_mode=True, **options)
    result = succeeds("resources", cluster, **options)
    assert actions(forecast) == actions(result)
    assert [*actions(result)] == [
        f"CustomResourceDefinition/widgets.{group}",
        "ConfigMap/facts",
        "Widget/first",
    ]
    assert cluster.get("v1", "ConfigMap", "facts", namespace)["data"] == {
        "release": f"demo {namespace}",
        "server": cluster.request("GET", "/version")["gitVersion"],
        "served": "true",
        "retired": "false",
        "own": "true",
        "found": "teal",
        "missed": "0",
    }


def test_helm_has_the_tasks_identity_and_no_other(cluster, namespace, options, closed_port):
    peek = config_map("peek", n='{{ lookup "v1" "Secret" .Release.Namespace "x" | len }}')
    write_chart(options["src"], peek)
    options["env"] |= {"HELM_KUBEAPISERVER": f"https://127.0.0.1:{closed_port}"}
    result = fails("resources", cluster, impersonate_user="nobody", **options)
    assert 'User "nobody" cannot get resource "secrets"' in result["msg"]
    assert succeeds("resources", cluster, **options)["changed"]


@both_helms
def test_values_keep_their_types_and_the_last_layer_wins(cluster, namespace, options, tmp_path):
    template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: all},"
    template += " data: {json: {{ toJson .Values | quote }} } }"
    write_chart(options["src"], template, values={"dropped": 1, "deep": {"chart": 1}})
    (tmp_path / "site.yaml").write_bytes(b"\xef\xbb\xbfdeep:\r\n  file: 1\r\n  both: file\r\n")
    values = {"deep": {"both": "task"}, "text": ["y", "1e3", "08", "a,b=c", "{{ x }}", "é🙂\n"]}
    values |= {"number": 1.5, "flag": False}
    files = [tmp_path / "site.yaml"]
    succeeds("resources", cluster, values=values | {"dropped": None}, values_files=files, **options)
    seen = json.loads(cluster.get("v1", "ConfigMap", "all", namespace)["data"]["json"])
    assert seen == values | {"deep": {"chart": 1, "file": 1, "both": "task"}}


def test_an_error_names_its_cause_and_shows_no_value(cluster, options):
    write_chart(options["src"], '{{ fail (printf "%q is too weak" .Values.login) }}')
    result = fails("resources", cluster, values={"login": 'hunter"2'}, **options)
    assert 'demo/templates/0.yaml:1:3): "***" is too weak' in result["msg"]
    assert "hunter" not in json.dumps(result)


@both_helms
def test_a_chart_comes_from_an_archive_a_repository_or_a_registry(cluster, helm, options):
    folder, named = options.pop("src"), config_map("v{{ .Chart.Version }}")
    archives = {v: helm.package(write_chart(folder, named, version=v)) for v in ("1.0.0", "2.0.0")}
    options |= {"check_mode": True}

    def names(**source):
        return [*actions(succeeds("resources", cluster, **source, **options))]

    assert names(src=archives["1.0.0"]) == ["ConfigMap/v1.0.0"]
    with serving(archives, b"reader:open sesame") as host:
        chart = {"name": "demo", "repo": f"http://{host}"}
        assert "401" in fails("resources", cluster, chart=chart, **options)["msg"]
        chart |= {"username": "reader", "password": "open sesame"}
        assert names(chart=chart) == ["ConfigMap/v2.0.0"]
        chart |= {"repo": f"oci://{host}/charts", "plain_http": True, "version": "1.0.0"}
        assert names(chart=chart) == ["ConfigMap/v1.0.0"]


@pytest.mark.parametrize(
    ("template", "refusal"),
    [
        (hook(config_map("bye"), "pre-delete"), "(ConfigMap bye): is a pre-delete hook"),
        (RANDOM, "(Secret login): comes out differently each time"),
    ],
)
def test_resources_refuses_a_chart_that_needs_a_memory(cluster, options, template, refusal):
    write_chart(options["src"], config_map("plain"), template)
    result = fails("resources", cluster, **options)
    assert refusal in result["msg"]
    assert not result["changed"]


def test_resources_refuses_a_chart_that_helm_could_uninstall(cluster, namespace, helm, options):
    helm("install", "demo", write_chart(options["src"], config_map("plain")), "-n", namespace)
    result = fails("resources", cluster, force_conflicts=True, **options)
    assert f"Helm installed this chart as {namespace}/demo" in result["msg"]


def test_misplaced_options_are_refused(cluster, options, tmp_path):
    def refusal(**more):
        return fails("resources", cluster, **options | more)["msg"]

    chart = write_chart(options["src"], config_map("plain"))
    assert "takes one chart" in refusal(src=[chart, chart])
    assert "values: is for a chart" in refusal(src=chart / "templates", values={"a": 1})
    assert "values: expected a map" in refusal(values=["a"])
    assert "repo: missing" in refusal(src=None, chart={"name": "demo"})
    assert "put it in quotes" in refusal(src=None, chart={"name": "demo", "version": 1.10})
    (tmp_path / "broken.tgz").write_text("<html>")
    assert "broken.tgz: helm show failed" in refusal(src=tmp_path / "broken.tgz")

"""The checks see manifests as kustomize renders them, and still name the source's line."""

import socket

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from support.scaffold import Scaffold

OVERLAY = "config/default/kustomization.yaml"


@pytest.fixture
def overlaid(scaffold):
    """The layout of operator-sdk: config/default renames, moves and patches its bases."""
    base = scaffold.folder / "config/base"
    files = [*(scaffold.folder / "config").iterdir()]
    base.mkdir()
    for file in files:
        file.rename(base / file.name)
    scaffold.write(OVERLAY, "namespace: shop\nnamePrefix: shop-\nresources:\n  - ../base\n")
    return scaffold


def test_a_prefix_and_a_namespace_keep_bindings_whole(overlaid):
    user = "  - {kind: User, name: a}\n"
    overlaid.replace("config/base/rbac.yaml", "subjects:\n", f"subjects:\n{user}")
    overlaid.expect()


def test_a_json_patch_in_a_file(overlaid):
    overlaid.append(OVERLAY, "patches:\n  - {path: patch.yaml, target: {kind: Deployment}}\n")
    overlaid.write(
        "config/default/patch.yaml",
        "- op: add\n  path: /spec/template/spec/containers/0/args/0\n  value: --shard=2\n",
    )
    overlaid.expect(("error", "config/default/patch.yaml", "--shard=2", "--shards"))


def test_an_inline_merge_patch(overlaid):
    overlaid.append(
        OVERLAY,
        """\
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: site-operator}
      spec:
        template:
          spec:
            terminationGracePeriodSeconds: 5
            containers:
              - {name: proxy, args: [--upstream=http://127.0.0.1:8080]}
              - {name: manager, args: [--graceful-shutdown-timeout=4s]}
""",
    )
    overlaid.expect(("warning", OVERLAY, "Seconds: 5", "to 6 or more"))


def test_replacements_are_followed(overlaid):
    overlaid.append(
        OVERLAY,
        """\
replacements:
  - source: {kind: CustomResourceDefinition, fieldPath: spec.names.plural}
    targets:
      - select: {kind: Deployment}
        fieldPaths: [spec.template.spec.serviceAccountName]
""",
    )
    overlaid.expect(("warning", "config/base/operator.yaml", "serviceAccountName", "sites"))


@pytest.mark.parametrize(
    ("addition", "words"),
    [
        ("  - https://example.invalid/rights.yaml", "Skipped https://example.invalid/rights.yaml"),
        ("  - git@example.invalid:a/b", "Skipped git@"),
        ("helmCharts: [{name: a, repo: 'https://example.invalid'}]", "Skipped the Helm charts"),
        ("generators: [plugin.yaml]", "Skipped this plugin"),
    ],
)
def test_what_is_skipped_is_named_and_turns_errors_into_warnings(overlaid, addition, words):
    overlaid.write("config/default/plugin.yaml", "{apiVersion: a/v1, kind: A, metadata: {name: a}}")
    overlaid.append(OVERLAY, f"{addition}\n")
    overlaid.replace("config/base/rbac.yaml", "[get, list, watch]", "[get]")
    overlaid.expect(
        ("warning", "config/base/rbac.yaml", "rules:", f"{OVERLAY}:5 could not"),
        ("warning", OVERLAY, addition, words),
    )


def test_a_url_in_any_other_field_is_not_fetched(overlaid, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("http_proxy", f"127.0.0.1:{proxy.getsockname()[1]}")
        overlaid.append(OVERLAY, "crds: ['http://example.invalid/crd.json']\n")
        overlaid.expect(("warning", OVERLAY, "", "cannot render this offline"))
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


def test_what_kustomize_refuses_is_an_error(overlaid):
    overlaid.append(OVERLAY, "namePrefixx: a\n")
    overlaid.expect(("error", OVERLAY, "", 'unknown field "namePrefixx"'))


def test_without_kustomize_the_resources_are_still_checked(overlaid, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(overlaid.folder))
    overlaid.replace("config/base/operator.yaml", "Seconds: 35", "Seconds: 31")
    overlaid.expect(
        ("warning", "config/base/operator.yaml", ": 31", "to 32 or more"),
        ("warning", OVERLAY, "", "for want of kustomize"),
    )


def test_a_loose_manifest_has_the_scalars_of_kubectl(scaffold):
    (scaffold.folder / "config/kustomization.yaml").unlink()
    scaffold.replace("config/operator.yaml", "--metrics-secure", "1e3")
    scaffold.expect(("error", "config/operator.yaml", "args:", "not text"))


@pytest.mark.parametrize(("entry", "words"), [("gone.yaml", "neither a file"), (".", "itself")])
def test_a_bad_resource(overlaid, entry, words):
    overlaid.append(OVERLAY, f"  - {entry}\n")
    overlaid.expect(("error", OVERLAY, "", words))


def test_a_broken_manifest(scaffold):
    scaffold.append("config/kustomization.yaml", "components: [extra.yaml]\n")
    scaffold.write("config/extra.yaml", "kind: Service\nspec: a: b\n")
    scaffold.expect(("error", "config/extra.yaml", "a: b", "Not valid YAML"))


def test_manifests_without_a_kustomization(scaffold):
    (scaffold.folder / "config/kustomization.yaml").unlink()
    scaffold.write("chart/deployment.yaml", "apiVersion: v1\n{{- if .Values.x }}\nkind: X\n")
    scaffold.expect()
    scaffold.replace("config/rbac.yaml", "[leases]", "[pods]")
    assert [each.severity for each in scaffold.findings()] == ["error", "warning"]


def slots(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


@pytest.mark.slow
@settings(max_examples=25)
@given(
    name=st.sampled_from(["crd", "rbac", "operator", "kustomization"]),
    junk=st.sampled_from([None, 7, True, "", "text", [], [7], [[]], [{}], {}, {"a": [None]}]),
    data=st.data(),
)
def test_no_misshapen_manifest_ends_in_a_traceback(kustomize, tmp_path_factory, name, junk, data):
    scaffold = Scaffold(tmp_path_factory.mktemp("project"))
    file = scaffold.folder / f"config/{name}.yaml"
    documents = list(yaml.safe_load_all(file.read_text()))
    parent, key = data.draw(st.sampled_from(list(slots(documents))))
    parent[key] = junk
    file.write_text(yaml.safe_dump_all(documents))
    assert all(each.place.file.is_file() and each.remedy for each in scaffold.findings())

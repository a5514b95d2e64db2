"""Reading manifests as people save them, and refusing the rest with the place and the cause."""

import json

import pytest

from ansible_collections.trimtab.k8s.plugins.module_utils._manifests.loading import load
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.errors import InputError
from support.collection_objects import config_map, write_files

HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
TEXT = HEAD + "data:\n  file: |\n    é\n    b\n"
EXPECTED = config_map("a", file="é\nb\n")


def read(tmp_path, data):
    path = tmp_path / "m.yml"
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return [manifest.content for manifest in load(None, [str(path)])]


@pytest.mark.parametrize(
    "data",
    [
        *(
            TEXT.encode(name)
            for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
        ),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT + "\x1a",
        f"# comment\n---\n---\n\ufeff{TEXT}...\n---\n# nothing\n",
        json.dumps(EXPECTED, indent="\t"),
        json.dumps([EXPECTED]),
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [EXPECTED]}),
        json.dumps(
            {
                "apiVersion": "v1",
                "kind": "ConfigMapList",
                "items": [{key: EXPECTED[key] for key in ("metadata", "data")}],
            }
        ),
    ],
)
def test_every_form_gives_the_same_object(tmp_path, data):
    assert read(tmp_path, data) == [EXPECTED]


def test_scalars_are_read_as_kubectl_reads_them(tmp_path):
    spec = (
        "spec: {day: 2024-01-02, ports: 8053:53, op: =, mode: 0o644, old: 0644, 9000: x, on: yes}"
    )
    assert read(tmp_path, HEAD + spec)[0]["spec"] == {
        "day": "2024-01-02",
        "ports": "8053:53",
        "op": "=",
        "mode": 420,
        "old": 420,
        "9000": "x",
        "true": True,
    }


def test_anchors_and_merges(tmp_path):
    spec = "spec:\n  a: &a {x: 1, z: 1}\n  b: {x: 2, <<: *a, z: 2}\n"
    assert read(tmp_path, HEAD + spec)[0]["spec"]["b"] == {"x": 1, "z": 2}


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("", "holds no manifests"),
        ("just text", "document 1, line 1: expected an object"),
        (f"{HEAD}---\nkind: Pod\napiversion: v1", "document 2, line 6: apiVersion: missing; found"),
        (
            HEAD + HEAD.replace("name: a", "name: b"),
            "line 7, column 1: the key metadata is given twice",
        ),
        (HEAD + "data:\n\ta: b", "indent with plain spaces"),
        (HEAD + "data:\n  a: {{ b }}", "files are not templates"),
        (HEAD.replace("kind: ", "kind:\xa0"), "non-breaking space"),
        (f"```yaml\n{HEAD}```", "Markdown fence"),
        (HEAD + "data:\n  port: 80", "data.port: expected text, not a number; put it in quotes"),
        (HEAD + "  labels: [a]", "metadata.labels: expected a map"),
        (HEAD + "  namespace: 7", "metadata.namespace: expected text"),
        (HEAD + "spec: [.inf]", "spec[0]: not a value that JSON can hold"),
        (HEAD + "spec: !vault x", "line 5, column 7"),
        (HEAD + "spec: &a [*a]", "not valid YAML"),
        (HEAD + "\0", "not valid YAML"),
        (HEAD.replace("name: a", "name: ../a"), "metadata.name: '../a' is not a valid name"),
        (HEAD.replace("name:", "generateName:"), "generateName cannot be applied twice"),
        (HEAD.replace("v1", "/v1"), "apiVersion: '/v1' is not like"),
        (HEAD.replace("ConfigMap", "Secret") + "data: {a: no base64}", "data.a: not base64"),
        ("kind: List\nitems: [7]", "item 1: expected an object"),
        ('{"kind": "A", "kind": "B"}', "the key kind is given twice"),
        (TEXT.encode("cp1252"), "line 7: not valid Unicode"),
    ],
)
def test_bad_input_is_named(tmp_path, data, words):
    with pytest.raises(InputError, match=r"m\.yml") as raised:
        read(tmp_path, data)
    assert words in str(raised.value)


def test_a_folder_is_read_in_order_without_hidden_or_foreign_files(tmp_path):
    names = ["b.YAML", "a.json", "sub/c.yml", ".hidden.yml", "..data/a.yml", "b.yaml~", "README.md"]
    write_files(tmp_path, {name: [config_map(f"m{n}")] for n, name in enumerate(names)})
    assert [manifest.ref.name for manifest in load(None, [str(tmp_path)])] == ["m1", "m0", "m2"]


def test_a_kustomize_project_is_never_read_as_plain_files(tmp_path):
    write_files(tmp_path, {"base/kustomization.yaml": [{"resources": []}]})
    with pytest.raises(InputError, match="holds the kustomize project"):
        load(None, [str(tmp_path)])


def test_inline_forms_and_all_problems_at_once():
    assert [m.content for m in load(None, [], [TEXT, [EXPECTED], None])] == [EXPECTED] * 2
    with pytest.raises(InputError, match=r"(?s)2 problems.*item 1: exp.*item 3: exp"):
        load(None, [], [1, EXPECTED, True])

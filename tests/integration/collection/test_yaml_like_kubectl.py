"""Generated YAML means to us what it means to the real kubectl.

TRIMTAB_TEST_DOCUMENTS sets how many documents are compared.
"""

import json
import os
import random

import pytest

from ansible_collections.trimtab.k8s.plugins.module_utils._manifests.loading import from_text
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.errors import InputError
from support.collection import succeeds
from support.collection_objects import crd

pytestmark = pytest.mark.filterwarnings("ignore:.*is given twice")

DOCUMENTS = int(os.environ.get("TRIMTAB_TEST_DOCUMENTS", "1500"))
HEAD = "apiVersion: example.com/v1\nkind: Bag\nmetadata: {name: bag}\n"
WORDS = """y Y n N yes Yes YES yEs no NO nO on On ON oN off Off true True TRUE tRUE false t f nULL
    = a b é😀 1e3 5e-4 1.0e3 -.5 08 0o17 0644 0x1F 0b101 1_000 8053:53 1:30.5 190:20:30 1e999 1e21
    2024-01-02 2024-1-2 2024-01-02T03:04:05Z 2001-12-14t21:59:43.10-05:00 1.10 1.2.3 100m 1Gi inf
    NaN 9223372036854775807 -9223372036854775808 -9223372036854775809 18446744073709551616
    1234567890123456789.0 3.14159265358979 1234567.0 0.00001 -0.0 1e39 0xffffffffffffffffff"""
VALUES_ONLY = ["~", "null", "Null", "NULL", "<<", "9223372036854775808", "0xffffffffffffffff"]
QUOTED = [r'"é\'s \\"', r"'a\'", r'"\x41\u00e9\n\t\e\N\_"', "'it''s'", '"a\n      b"', '"<<"']
TAGGED = ["!!str 1", "!!int '0x10'", "!!float 1", "!!bool 'y'", "!!binary aGk=", "!!value 1"]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.anchors = {}
        # Only one: Go picks at random between keys that become alike, such as 1 and 1.0.
        self.key = self.word()

    def word(self):
        if self.random.random() < 0.5:
            return self.random.choice(WORDS.split())
        word = "".join(self.random.choices("00011789..__+-eExXbo", k=self.random.randint(1, 6)))
        return "0" if word == "-" or word.startswith(("---", "...")) else word

    def scalar(self):
        quoted = self.random.choice(['"{}"', "'{}'"]).format(self.word())
        rare = self.random.choice([*VALUES_ONLY, *QUOTED, *TAGGED])
        return self.random.choice([self.word(), self.word(), self.word(), quoted, rare])

    def node(self, depth, indent=None):
        """In block style if there is an `indent`."""
        if self.anchors and self.random.random() < 0.15:
            return f"*{self.random.choice(list(self.anchors))} "
        anchor = self.random.choice("abc") if self.random.random() < 0.3 else None
        self.anchors.pop(anchor, None)
        before = set(self.anchors)
        shape = self.random.choice(["scalar", "list", "map", "map"]) if depth else "scalar"
        text = getattr(self, shape)() if shape == "scalar" else getattr(self, shape)(depth, indent)
        if shape == "scalar" and indent and self.random.random() < 0.2:
            style = self.random.choice(["|", "|-", "|+", ">", ">-", ">+"])
            text = f"{style}\n{indent}{self.word()}\n\n{indent}  # b\n{indent}c"
        if anchor and anchor not in self.anchors.keys() - before:
            self.anchors[anchor] = shape
        return f"&{anchor} {text}" if anchor else text

    def list(self, depth, indent):
        inner = self.deeper(indent)
        items = [self.node(depth - 1, inner) for _ in range(self.random.randint(1, 3))]
        return "".join(f"\n{indent}- {i}" for i in items) if indent else f"[{', '.join(items)}]"

    def map(self, depth, indent):
        keys = self.random.choice([["a", "b", "'y'"], ["a", "y", "on", "No"], ["a", self.key]])
        pairs = []
        for _ in range(self.random.randint(1, 4)):
            maps = [f"*{name} " for name, shape in self.anchors.items() if shape == "map"]
            if maps and self.random.random() < 0.4:
                merged = self.random.choices(maps, k=2)
                pairs.append(f"<<: {self.random.choice([merged[0], '[' + ','.join(merged) + ']'])}")
            else:
                key = self.random.choice(keys)
                pairs.append(f"{key}: {self.node(depth - 1, self.deeper(indent))}")
        return "".join(f"\n{indent}{p}" for p in pairs) if indent else f"{{{', '.join(pairs)}}}"

    def deeper(self, indent):
        return f"{indent}  " if indent and self.random.random() < 0.6 else None


def ours(text):
    return [manifest.content["spec"] for manifest in from_text(text, "test")]


def kubectls(cluster, text, check=True):
    template = '--output=jsonpath={.spec}{"\\n"}'
    output = cluster.kubectl("label", "--local", "-f-", "a=b", template, input=text, check=check)
    return [json.loads(line) for line in output.split("\n") if line]


def exactly(value):
    """Tell 1 from true and from 1.0. Go prints a large float without a point."""

    def integer(digits):
        return int(digits) if -(2**63) <= int(digits) < 2**63 else float(digits)

    return json.dumps(json.loads(json.dumps(value), parse_int=integer), sort_keys=True)


def test_generated_documents(cluster):
    texts = [f"{HEAD}spec: {Writer(seed).map(3, '  ')}\n" for seed in range(DOCUMENTS)]
    for text, expected in zip(texts, kubectls(cluster, "---\n".join(texts)), strict=True):
        assert exactly(ours(text)) == exactly([expected]), text


@pytest.mark.parametrize(
    "text",
    [
        f"{HEAD}spec:\n  a: |\n    no line break at the end",
        f"{HEAD}spec:\n  a: |+\n    kept\n\n---#comment\n{HEAD}spec: [2]\n...\n",
        f"{HEAD}spec:\n  a: |\n    one\n    two\n".replace("\n", "\r\n"),
        f"{HEAD}spec: [!!set {{a, b}}, !!omap [a: 1], !!timestamp 2001-01-01, ! 1, {{<<: []}}]",
        f"{HEAD}spec: {{.inf: a, -.INF: b, .nan: c}}",
        '{"apiVersion": "a/v1", "kind": "B", "metadata": {"name": "c"},\n'
        '\t"spec": {"a": 1, "a": [1.0, 1e3, 0.5, 9223372036854775808, "\\/\\ud83d\\ude00"]}}',
    ],
)
def test_whole_files(cluster, text):
    assert exactly(ours(text)) == exactly(kubectls(cluster, text))


@pytest.mark.parametrize(
    "spec",
    ["{~: a}", "{[a]: b}", "{<<: 1}", "[*a]", "&a [*a]", "[.inf]", "[!!int 1.5]", "[!!binary a]"],
)
def test_both_refuse(cluster, spec):
    assert kubectls(cluster, f"{HEAD}spec: {spec}", check=False) == []
    with pytest.raises(InputError, match="test, document 1, line"):
        ours(f"{HEAD}spec: {spec}")


def test_the_server_stores_the_same_and_a_repeated_key_is_pointed_out(cluster, namespace, group):
    cluster.apply(crd(group))
    text = (
        f"apiVersion: {group}/v1\nkind: Widget\nmetadata: {{name: NAME, namespace: {namespace}}}\n"
        "spec: {steps: 1e3, rate: 5e-4, scale: 1.0e3, bias: -.5, on: y, hour: 7, hour: 08}"
    )
    cluster.kubectl("apply", "-f-", input=text.replace("NAME", "theirs"))
    result = succeeds("resources", cluster, definition=text.replace("NAME", "ours"))
    stored = [exactly(each["spec"]) for each in cluster.list(f"{group}/v1", "Widget", namespace)]
    expected = {"steps": 1000, "rate": 0.0005, "scale": 1000, "bias": -0.5, "true": True, "hour": 8}
    assert stored == [exactly(expected)] * 2
    assert result["warnings"] == [
        "definition, document 1, line 4, column 73: the key hour is given twice, "
        "and only the last counts"
    ]

"""A label selector is valid, and selects, exactly as it is and does for a real API server."""

import random
from urllib.parse import urlencode

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.selectors import Selector
from support.cluster import Refused

LABELS = {
    "none": {},
    "one": {"a": "1"},
    "two": {"a": "2", "b": "x"},
    "empty": {"a": "", "in": "in"},
    "odd": {"a": "1_0", "b": "007", "x.io/a": "x"},
}
KEYS = ["a", "a", "b", "in", "x.io/a"]
VALUES = ["", "1", "2", "7", "x", "in"]
STRAYS = [
    *"!=<>(),, \t\n\v\xa0/.-_A\xe9",
    *("==", "!=", " in ", " notin ", "x..io/", "X.io/", "-1", "9" * 19, "k" * 63),
]


def term(choose):
    key, gap = choose(KEYS), choose(["", "", " "])
    values = f"{gap},".join(choose(VALUES) for _ in range(choose([1, 2, 3, 4])))
    return choose(
        [
            [choose(["", "!"]), gap, key],
            [key, gap, choose(["=", "==", "!=", ">", "<"]), gap, choose(VALUES)],
            [key, " ", choose(["in", "notin"]), gap, "(", values, ")"],
        ]
    )


def selectors(count):
    source = random.Random(0)
    for _ in range(count):
        parts = term(source.choice) + [",", *term(source.choice)] * source.randrange(2)
        if source.random() < 0.5:
            parts.insert(source.randrange(len(parts) + 1), source.choice(STRAYS))
        yield "".join(parts)


def by_server(cluster, path, text):
    try:
        listing = cluster.request("GET", f"{path}?{urlencode({'labelSelector': text})}")
    except Refused as refusal:
        assert refusal.status == 400
        return None
    return {item["metadata"]["name"] for item in listing["items"]}


def by_us(text):
    try:
        selector = Selector.parse(text)
    except ValueError:
        return None
    assert Selector.parse(str(selector)) == selector
    return {name for name, labels in LABELS.items() if selector.matches(labels)}


def test_generated_selectors(cluster, namespace):
    for name, labels in LABELS.items():
        metadata = {"name": name, "labels": labels}
        cluster.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}, namespace)
    path = cluster.path("v1", "Secret", namespace=namespace)
    texts = ["", " ", "!a=b", "a=1,", "a in ()", "a>1", *selectors(1000)]
    expected = {text: by_server(cluster, path, text) for text in texts}
    assert {text: found for text, found in expected.items() if by_us(text) != found} == {}
    assert expected["!a=b"] is None
    assert sum(map(bool, expected.values())) > 200

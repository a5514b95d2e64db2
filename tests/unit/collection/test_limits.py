"""Input up to each limit is read, and input past it is refused with its place."""

import json

import pytest

from ansible_collections.trimtab.k8s.plugins.module_utils._manifests.loading import load
from ansible_collections.trimtab.k8s.plugins.module_utils._rules import limits
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.errors import InputError
from support.collection_objects import config_map

HEAD = "apiVersion: a/v1\nkind: A\nmetadata: {name: a}\n"


def nested(levels, inside=""):
    return "[" * levels + inside + "]" * levels


def doubling(first, pattern, times):
    steps = (f"k{n + 1}: &k{n + 1} {pattern.replace('*', f'*k{n}')}\n" for n in range(times))
    return f"{HEAD}k0: &k0 {first}\n{''.join(steps)}"


PAST = {
    "aliases": (doubling("a", "[*, *]", 60), "aliases expand past the limit of 250,000"),
    "merges": (doubling("{a: b}", "{<<: [*, *]}", 60), "aliases expand past"),
    "aliases of long text": (doubling("a" * 9999, "[*, *]", 12), "aliases expanded, larger than"),
    "aliases in many documents": ("---\n".join([doubling("a", "[*, *]", 12)] * 40), "aliases exp"),
    "depth": (f"{HEAD}spec: {nested(100)}", "deeper than the limit of 100"),
    "depth that overflows a stack": (f"{HEAD}spec: {nested(200_000)}", "deeper than"),
    "depth by aliases": (doubling("a", nested(40, "*"), 3), "deeper than"),
    "depth in JSON": (nested(300), "deeper than"),
    "depth that overflows in JSON": (nested(200_000), "deeper than"),
    "size": (f"{HEAD}spec: {'a' * 10**7}", "limit of 3 MiB for one object"),
    "size in bytes": (f"{HEAD}spec: {'é' * 2 * 10**6}", "3 MiB"),
    "size in JSON": (json.dumps(config_map("a", key="a" * 10**7)), "3 MiB"),
}


@pytest.mark.parametrize("case", PAST)
def test_past_a_limit(tmp_path, case):
    text, words = PAST[case]
    (tmp_path / "m.yml").write_text(text)
    with pytest.raises(InputError, match=rf"m\.yml, document .*{words}"):
        load(None, [str(tmp_path / "m.yml")])
    with pytest.raises(InputError, match=rf"definition, document .*{words}"):
        load(None, [], text)


def test_a_dictionary_has_the_same_limits():
    deep = config_map("a") | {"spec": json.loads(nested(300))}
    with pytest.raises(InputError, match=r"(?s)item 1: nested deeper.*item 2: larger than"):
        load(None, [], [deep, config_map("b", key="a" * 10**7)])


def test_a_huge_file_is_not_read_to_its_end(tmp_path):
    with (tmp_path / "m.yml").open("wb") as file:
        file.truncate(100 * limits.FILE_BYTES)
    with pytest.raises(InputError, match=r"m\.yml: larger than the limit of 64 MiB"):
        load(None, [str(tmp_path)])


def test_a_list_may_be_larger_than_an_object():
    item = json.dumps(config_map("a", key="a" * 10**6))
    assert len(load(None, [], "kind: List\nitems:\n" + f"- {item}\n" * 5)) == 5


def test_what_an_alias_stands_for_is_a_copy():
    [manifest] = load(None, [], f"{HEAD}a: &a {{b: [1]}}\nc: *a")
    manifest.content["a"]["b"].clear()
    assert manifest.content["c"] == {"b": [1]}

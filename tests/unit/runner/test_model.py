import base64
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.selectors import Selector
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.times import parse_duration
from trimtab.kube.decoding import decode
from trimtab.model.durations import format_duration
from trimtab.model.objects import GVK, Key, is_too_deep
from trimtab.model.shards import shard_of
from trimtab.run.masking import MASK, Masker
from trimtab.run.proxy.target import Target


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("0", 0),
        ("300ms", 0.3),
        ("1.5h", 5400),
        ("2h45m", 9900),
        (".5s", 0.5),
        ("5µs", 5e-6),
        ("-1s", 0),
    ],
)
def test_go_durations(text, seconds):
    assert parse_duration(text) == pytest.approx(seconds)


@pytest.mark.parametrize("text", ["", "5", "1d", "s", "1 s", "1e3s", "9" * 30 + "h"])
def test_what_is_no_duration(text):
    with pytest.raises(ValueError, match="duration"):
        parse_duration(text)


@given(st.integers(0, 10**7))
def test_a_formatted_duration_reads_back(seconds):
    assert parse_duration(format_duration(seconds)) == seconds


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("", True),
        ("a=1, b == 2", True),
        ("a!=1", False),
        ("c!=1,!c,a", True),
        ("a in (2, 1),b notin (3)", True),
        ("c in (1)", False),
        ("a=", False),
    ],
)
def test_selectors(text, matches):
    selector = Selector.parse(text)
    assert selector.matches({"a": "1", "b": "2"}) == matches
    assert Selector.parse(str(selector)) == selector


def test_the_shard_of_a_resource_never_changes_between_releases():
    keys = [Key(GVK("example.com", version, "Site"), "web", "blog") for version in ("v1", "v2")]
    assert [shard_of(key, 251) for key in keys] == [201, 201]


def test_a_secret_is_masked_in_every_form_that_ansible_prints():
    value, mask = 'pa"ss\\wörd\nsecond line of the secret\n', Masker()
    encoded = base64.b64encode(value.encode()).decode()
    mask.hide_secret({"data": {"a": encoded, "port": "NTQzMg=="}, "stringData": {"b": "hunter2"}})
    for form in (
        value,
        quote(value),
        encoded,
        json.dumps(value),
        repr(value),
        "  second line of the secret",
    ):
        assert MASK in mask(form)
        assert "second" not in mask(form)
    assert mask("hunter2 aHVudGVyMg== on port 5432") == f"{MASK} {MASK} on port 5432"


def test_one_absurdly_nested_item_does_not_spoil_a_list():
    deep = '{"a":[' * 4000 + '"]}\\""' + "]}" * 4000
    first, second = decode(f'{{"items":[{deep},{{"b":"[{{"}}]}}'.encode())["items"]
    assert (is_too_deep(first), is_too_deep(second), second) == (True, False, {"b": "[{"})


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/version", None),
        ("/apis/apps/v1", None),
        ("/api/v1/namespaces/a", Target("", "v1", "namespaces", "", "a")),
        ("/api/v1/namespaces/a/finalize", Target("", "v1", "namespaces", "", "a", "finalize")),
        (
            "/api/v1/namespaces/a/pods/b/log",
            Target("", "v1", "pods", "a", "b", "log"),
        ),
        ("/apis/apps/v1/namespaces/a/deployments", Target("apps", "v1", "deployments", "a")),
        ("/api/v1/watch/nodes/n", Target("", "v1", "nodes", "", "n", watch=True)),
    ],
)
def test_request_targets(path, expected):
    assert Target.parse(path, {"watch": "false"}) == expected

"""What counts as a secret, and that no spelling or half of one is left."""

import base64
import json
import shlex
from urllib.parse import quote_plus

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.trimtab.k8s.plugins.filter.diff import masked_diff
from ansible_collections.trimtab.k8s.plugins.module_utils._manifests.loading import load
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.errors import InputError
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.secrets import MASK, Secrets


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def knowing(key, value):
    secrets = Secrets()
    secrets.notice({"kind": "SecretList", "items": [{"data": {key: encoded(value)}}]})
    return secrets


@pytest.mark.parametrize(
    ("key", "value", "is_secret"),
    [
        ("password", "postgres", True),
        ("PGPASSWORD", "abc", True),
        ("apiKey", "sesame", True),
        ("db-user-password", "sesame", True),
        ("password-of-user", "sesame", True),
        ("pin", "1234", True),
        ("anything", "hunter2", True),
        ("anything", "two words", True),
        ("anything", "qzkxmwpvhrtlbnsdfgjc", True),
        ("transport", "a1b2c3", True),
        ("mode", "production", False),
        ("replicas", "3", False),
        ("username", "app-user-1", False),
        ("authUser", "app-user-1", False),
        ("DB_HOST", "db.shop.svc", False),
        ("PGPORT", "5432", False),
    ],
)
def test_what_counts(key, value, is_secret):
    assert knowing(key, value).mask(f"is {value}.") == f"is {MASK if is_secret else value}."


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("config.json", '{"db": [{"user": "admin", "password": "sesame"}]}'),
        ("config.json", json.dumps({"inner": json.dumps({"token": "sesame"})})),
        (".dockerconfigjson", json.dumps({"auths": {"r": {"auth": encoded("admin:sesame")}}})),
        ("host", "postgres://admin:ses%61me@db/shop"),
        ("config.yaml", "user: admin\ndb:\n  password: 'sesame'\nsecretName: admin"),
        ("tokens", '["sesame"]'),
        ("dsn", "user=admin password=sesame"),
    ],
)
def test_a_password_inside_a_value(key, value):
    assert knowing(key, value).mask("admin gave sesame") == f"admin gave {MASK}"


def test_a_password_with_spaces_inside_a_file():
    secrets = knowing("app.ini", "auth = none\npassword = open; sesame\n")
    assert secrets.mask("none gave open; sesame") == f"none gave {MASK}"


def test_a_short_secret_is_not_looked_for_inside_words():
    assert knowing("password", "read").mask("read: not ready") == f"{MASK}: not ready"


@given(st.text("aZ9 \"'\\/<&%+é😀\t\n", max_size=12))
def test_every_spelling(middle):
    value = f"QQ1{middle}2WW"
    secrets, as_json = knowing("a", value), json.dumps({"a": value})
    go = json.dumps(value, ensure_ascii=False).replace("<", "\\u003c").replace("&", "\\u0026")
    spellings = [value, as_json, json.dumps(as_json), go, repr(value), quote_plus(value)]
    for spelling in [*spellings, shlex.quote(value)]:
        assert not {"Q", "W"} & set(secrets.mask(spelling)), spelling
    assert secrets.mask(encoded(value)) == MASK


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_inside_a_longer_base64_text(user):
    masked = knowing("a", "correct-horse-battery").mask(encoded(f"{user}:correct-horse-battery"))
    assert len(masked.replace(MASK, "")) <= 12


def test_halves_and_overlaps():
    secrets = knowing("a", "correct-horse-battery")
    assert secrets.mask("a correct-ho ... se-battery b") == f"a {MASK} ... {MASK} b"
    secrets.notice_settings({"db": {"password": "battery-staple", "existingSecret": "db"}})
    assert secrets.mask("db correct-horse-battery-staple") == f"db {MASK}"


@pytest.mark.parametrize(
    "text",
    [
        "-----BEGIN EC PRIVATE KEY-----\nsesame\n-----END EC PRIVATE KEY-----",
        "-----BEGIN PRIVATE KEY-----\\nsesame",
        "yaml: unknown anchor 'sesame' referenced in File: s.yaml",
        "literal sources [a=sesame sesame]: invalid literal source sesame, expected key=value",
        "line 3: cannot unmarshal !!str `sesame` into map[string]string",
    ],
)
def test_what_is_masked_unseen(text):
    assert "sesame" not in Secrets().mask(text)


@pytest.mark.parametrize("libyaml", [True, False])
@pytest.mark.parametrize(
    "entry",
    ["a: !sesame", "a: *sesame", "a: !ses!ame", "a: !!int sesame", "a: sesame: b", "{a:sesame}"],
)
def test_a_parser_quotes_no_value(monkeypatch, entry, libyaml):
    if not libyaml:
        monkeypatch.delattr(yaml, "CBaseLoader")
    text = f"apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\nstringData:\n  {entry}"
    with pytest.raises(InputError, match="line") as raised:
        load(None, [], text)
    assert "ses" not in str(raised.value)


def test_the_filter_masks_a_route_inside_a_template_and_copies_of_its_key():
    def template(key):
        route = {"kind": "Route", "spec": {"tls": {"key": key}}}
        return {"kind": "Template", "objects": [route], "note": json.dumps(key)}

    assert masked_diff(template('old"key'), template('new"key')) == [
        {"op": "replace", "path": "/note", "value": f'"{MASK}"'},
        {"op": "replace", "path": "/objects/0/spec/tls/key", "value": "*** (after)"},
    ]

"""Where a run meets secrets. What counts in a Secret is tested with the collection."""

import json
from pathlib import Path

import pytest

from trimtab.run.findings import FindingsFile
from trimtab.run.masking import MASK, Masker
from trimtab.run.proxy.publishing import masked_body
from trimtab.run.proxy.target import Target


@pytest.mark.parametrize(
    "variables",
    [
        {"admin_password": "sesame"},
        {"PGPASSWORD": "sesame"},
        {"db": {"clientSecret": "sesame"}},
        {"api_tokens": ["sesame"]},
        {"env": [{"name": "DB_PASS", "value": "sesame"}]},
        {"HTTPS_PROXY": "http://me:sesame@proxy:3128"},
        {"settings": '{"db": {"host": "proxy", "password": "sesame"}}'},
    ],
)
def test_a_name_says_that_a_variable_is_a_secret(variables):
    mask = Masker()
    mask.hide_variables(variables)
    assert mask("open sesame at proxy") == f"open {MASK} at proxy"


@pytest.mark.parametrize(
    "name",
    [
        *("admin_password_secret", "imagePullSecrets", "tlsSecret", "secretName", "token_url"),
        *("topologyKey", "key", "PWD", "OLDPWD", "bypass", "ssh_public_key", "password_file"),
    ],
)
def test_a_name_that_is_only_about_a_secret(name):
    mask = Masker()
    mask.hide_variables({name: "shop-db-1", "max_tokens_per_day": 100, "use_password": "yes"})
    mask.hide_variables({"use_token": "enabled", "deep": "[" * 100_000})
    assert mask("yes, shop-db-1 has 100 enabled") == "yes, shop-db-1 has 100 enabled"


def test_a_password_that_is_the_roles_name_is_not_given_away_by_the_tasks_path():
    mask, file = Masker(), "/roles/shop/tasks/main.yml"
    mask.hide_variables({"password": "shop"})
    told = mask.apart_from(f"Log in ({file}:3): refused shop", [file, ""])
    assert told == f"Log in ({file}:3): refused {MASK}"


def test_the_environment_is_masked_only_where_it_is_listed():
    mask, environment = Masker(), {"PATH": "/usr/bin:/bin", "IMAGE": "shop/web:1"}
    mask.hide_environment(environment)
    assert mask("cannot pull shop/web:1") == "cannot pull shop/web:1"
    assert mask("PATH=/usr/bin:/bin\nIMAGE=shop/web:1") == f"PATH=/usr/bin:/bin\nIMAGE={MASK}"
    assert mask.within({"ansible_env": environment})["ansible_env"]["IMAGE"] == MASK


def test_a_finding_counts_as_soon_as_its_line_is_whole():
    mask, findings = Masker(), FindingsFile("TRIMTAB_FINDINGS")
    mask.follow(findings.read)
    with Path(findings.environment["TRIMTAB_FINDINGS"]).open("ab", buffering=0) as file:
        file.write(b'{"secrets": ["ses')
        assert mask("sesame") == "sesame"
        file.write(b'ame"]}\n')
        assert mask("sesame") == MASK


@pytest.mark.parametrize(
    ("manager", "note"), [("trimtab-status", f"is {MASK}"), ("OpenAPI", "is Ready")]
)
def test_a_status_keeps_what_programs_read(manager, note):
    mask = Masker()
    mask.hide("Ready")
    status = {"note": "is Ready", "conditions": [{"type": "Ready", "message": "Ready"}]}
    target = Target("example.com", "v1", "sites", "web", "blog", "status")
    sent = masked_body(json.dumps({"status": status}).encode(), target, manager, mask)
    assert json.loads(sent)["status"] == {
        "note": note,
        "conditions": [{"type": "Ready", "message": MASK}],
    }


def _stored(status):
    mask = Masker()
    entries = {
        "password": "postgres",
        "token": "tok-4711",
        "version": "16.3",
        "url": "https://shop.example.com",
        "licence": "Xq7Lm2",
        "settings": '{"password": "in-ner-1"}',
    }
    mask.hide_secret({"stringData": entries})
    mask.hide_variables({"ingress_secret": "shop-tls"})
    target = Target("example.com", "v1", "sites", "web", "blog", "status")
    sent = masked_body(json.dumps({"status": status}).encode(), target, "trimtab-status", mask)
    return json.loads(sent)["status"]


def test_a_status_keeps_names_hosts_and_versions_that_a_secret_holds_too():
    status = {
        "database": {"engine": "postgres", "hosts": ["shop-postgres.web.svc:5432"], "port": 5432},
        "image": "docker.io/library/postgres:16.3",
        "version": "16.3",
        "url": "https://shop.example.com/",
        "ingressSecret": "shop-tls",
        "tls": {"secretName": "shop-tls"},
        "gone": None,
    }
    assert _stored(status) == status


@pytest.mark.parametrize(
    ("field", "value", "stored"),
    [
        ("adminPassword", "postgres", MASK),
        ("message", "postgres", MASK),
        ("note", "log in with postgres", f"log in with {MASK}"),
        ("dsn", "pg://app:postgres@db", f"pg://app:{MASK}@db"),
        ("hook", "https://shop/tok-4711", f"https://shop/{MASK}"),
        ("anything", "in-ner-1", MASK),
        ("anything", "Xq7Lm2", MASK),
    ],
)
def test_a_status_holds_no_password(field, value, stored):
    assert _stored({"deep": [{field: value}]}) == {"deep": [{field: stored}]}

"""`trimtab generate`: what a schema gets from an option, and whose edits win."""

import pytest

from support.scaffold import SDK_CRD
from trimtab.errors import TrimtabError

CRD, DEFAULTS = "config/crd.yaml", "roles/site/defaults/main.yml"
ANYTHING = {"x-kubernetes-preserve-unknown-fields": True}
INDENT = "\n" + " " * 18


def fields(scaffold, options, *arguments):
    scaffold.declare(options)
    assert scaffold.run("generate", *arguments).exit_code == 0
    assert scaffold.run("generate", "--check").exit_code == 0
    return scaffold.spec.get("properties")


def refusal(scaffold, *arguments):
    before = scaffold.snapshot()
    with pytest.raises(TrimtabError) as raised:
        scaffold.run("generate", *arguments)
    assert scaffold.snapshot() == before
    return str(raised.value)


def test_options_become_fields(scaffold):
    options = """
        plain:
        log_level: {choices: [info, "no", 3], default: info, description: [One., Two.]}
        size: {type: int, default: "3", required: true}
        image: {default: "{{ registry }}/site"}
        labels: {type: dict, default: {camelKey: a}}
        modes: {type: list, elements: str, choices: [a, b]}
        raw: {type: raw}
        cache: {description: (internal) Set by the playbook., required: true}
        ansible_operator_meta: {type: dict}
        db:
          type: dict
          default: {max_size: 1}
          options: {max_size: {type: float, required: true}}
    """
    assert fields(scaffold, options) == {
        "plain": {"type": "string"},
        "logLevel": {
            "description": "One. Two.",
            "type": "string",
            "enum": ["info", "no", "3"],
            "default": "info",
        },
        "size": {"type": "integer", "default": 3},
        "image": {"type": "string"},
        "labels": {
            "type": "object",
            "additionalProperties": ANYTHING,
            "default": {"camelKey": "a"},
        },
        "modes": {"type": "array", "items": {"type": "string", "enum": ["a", "b"]}},
        "raw": ANYTHING,
        "db": {
            "type": "object",
            "required": ["maxSize"],
            "properties": {"maxSize": {"type": "number"}},
            "default": {"maxSize": 1},
        },
    }
    assert scaffold.spec["required"] == ["size"]
    root = scaffold.read(CRD)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    assert root["required"] == ["spec"]
    assert fields(scaffold, {}) is None
    assert "required" not in (scaffold.folder / CRD).read_text()


def test_no_default_changes_what_the_role_sees(scaffold):
    scaffold.write(DEFAULTS, "{same: 1, other: 2, computed: '{{ x }}', db: {host: a}}")
    scaffold.append("roles/site/tasks/main.yml", "- set_fact: {later: 2}\n")
    opened = "opened: {type: object, x-kubernetes-preserve-unknown-fields: true}"
    scaffold.replace(CRD, "  defaultsFrom:", f"  {opened}{INDENT[:-2]}defaultsFrom:")
    number = {"type": "int", "default": 1}
    options = dict.fromkeys(("same", "other", "computed", "later"), number) | {
        "db": {"type": "dict", "default": {"host": "a"}, "options": {"host": {}, "port": number}},
        "deep": {"type": "dict", "default": {"a": {"camelKey": 1}}},
        "opened": {"type": "dict", "default": {"camelKey": 1}},
        "unlisted": {"choices": ["a"], "default": "b"},
    }
    found = fields(scaffold, options)
    assert [name for name, each in found.items() if "default" in each] == ["same"]
    assert scaffold.run("generate").stderr.count("is not copied") == 6


def test_a_secret_stays_out_of_the_schema(scaffold):
    secret = {"no_log": True, "default": "hunter2", "choices": ["hunter2"]}
    login = {"type": "dict", "default": {"word": "hunter2"}, "options": {"word": secret}}
    scaffold.declare({"token": secret, "login": login})
    assert "can read token, in spite of no_log" in scaffold.run("generate").stderr
    assert "hunter2" not in (scaffold.folder / CRD).read_text()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("port_8080: {}", "would be port8080, which the role gets as port8080"),
        ("db: {type: dict, options: {a_b_c: {}}}", "the role gets as abc"),
        ("{_own: {}, maxSize: {}}", "_own has no name in camel case"),
        ("maxSize: {}", "the role gets as max_size"),
        ("environment: {}", "one of Ansible's own"),
        ("size: {type: number}", "unknown type number"),
        ("size: {type: int, choices: [a]}", "choices of size"),
        ("size: int", "not a mapping"),
        ("[size]", "not a mapping"),
    ],
)
def test_an_option_that_cannot_be_a_field_is_refused(scaffold, options, said):
    scaffold.declare(options)
    message = refusal(scaffold)
    assert said in message
    assert "argument_specs.yml:" in message


def test_the_watch_has_a_say(scaffold):
    scaffold.append("watches.yaml", "  snakeCaseParameters: false\n  vars: {fixed: 1}\n")
    assert list(fields(scaffold, "{port_8080: {}, fixed: {}}")) == ["port_8080"]


def test_check_writes_nothing(scaffold):
    assert scaffold.run("generate", "--check").exit_code == 0
    scaffold.declare("size: {}")
    before, result = scaffold.snapshot(), scaffold.run("generate", "--check")
    assert (result.exit_code, scaffold.snapshot()) == (1, before)
    assert "crd.yaml is stale" in result.stdout


def test_handwork_is_kept(scaffold):
    fields(scaffold, "{size: {type: int}, bare: {}, limited: {}, ruled: {}}")
    scaffold.replace(CRD, " size:", f" size:  # why{INDENT}minimum: 1")
    scaffold.replace(CRD, "  limited:", f"  limited:{INDENT}maxLength: 9")
    mine = "clusterIP: {type: string}\n                mine: {type: string}\n                bare:"
    scaffold.replace(CRD, "  bare:", f"  {mine}")
    rule = "x-kubernetes-validations: [{rule: has(self.ruled)}]"
    scaffold.replace(CRD, "            spec:\n", f"            spec:\n              {rule}\n")
    scaffold.declare("{size: {type: int, default: 2}, cluster_ip: {description: Where.}}")
    assert scaffold.run("generate").stderr.count("is no longer an option") == 2
    assert scaffold.spec["properties"] == {
        "size": {"minimum": 1, "type": "integer", "default": 2},
        "clusterIP": {"type": "string", "description": "Where."},
        "mine": {"type": "string"},
        "limited": {"maxLength": 9, "type": "string"},
        "ruled": {"type": "string"},
    }
    assert "size:  # why" in (scaffold.folder / CRD).read_text()
    assert "clusterIP" in fields(scaffold, {})


def test_an_edit_to_a_generated_part_is_not_overwritten(scaffold):
    fields(scaffold, options := "size: {type: int, default: 2, description: Theirs}")
    scaffold.replace(CRD, "Theirs", "Mine")
    assert fields(scaffold, options)["size"]["description"] == "Mine"
    scaffold.replace(CRD, "default: 2", "default: 7")
    assert "The default of spec.size was edited" in refusal(scaffold)
    assert "was edited" in refusal(scaffold, "--check")
    assert fields(scaffold, options, "--force")["size"]["default"] == 2


def test_a_default_that_a_hand_written_rule_refuses(scaffold):
    scaffold.replace(CRD, "  defaultsFrom:", f"  defaultsFrom:{INDENT}maxLength: 1")
    scaffold.declare("defaults_from: {default: long}")
    assert "would refuse the default of spec.defaultsFrom" in refusal(scaffold)


def test_an_option_may_change_its_type(scaffold):
    for option in (
        {"type": "dict", "options": {"a": {"required": True}}},
        {"type": "dict"},
        {"type": "dict", "options": {"a": {}}},
        {"type": "list", "elements": "dict", "options": {"a": {}}},
        {"type": "raw"},
    ):
        changed = fields(scaffold, {"settings": option})["settings"]
        assert changed == fields(scaffold, {"settings": option, "fresh": option})["fresh"]


def test_a_playbook_s_roles_count_less_what_it_passes(scaffold):
    scaffold.as_operator_sdk().declare("{size: {}, given: {required: true}}")
    scaffold.write("playbooks/site.yml", "- {hosts: all, roles: [{role: site, given: a}]}")
    assert scaffold.run("generate").stdout.endswith(f"{SDK_CRD}\n")
    text = (scaffold.folder / SDK_CRD).read_text()
    assert "size:" in text
    assert "given" not in text

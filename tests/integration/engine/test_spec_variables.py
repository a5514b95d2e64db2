"""What a role gets from a spec whose names Ansible also uses, or whose text looks like Jinja."""

import itertools
import json
import re
import subprocess
import sys
from pathlib import Path

import ansible
import pytest

from support.engines import both_engines, job_for, write
from trimtab import Settings
from trimtab.config.watches_file import load_watches
from trimtab.engine.names import known
from trimtab.run.variables import extra_vars, hints

pytestmark = pytest.mark.core
WHOLE = "_example_com_site_spec"
_NUMBERS = itertools.count()


def variables_for(root, spec, **keys):
    entry = {"group": "example.com", "version": "v1", "kind": "Site", "role": str(root), **keys}
    file = write(root, {"watches.yaml": [entry]})
    [watch] = load_watches(Settings(watches_file=file, environment={})).watches
    return extra_vars(watch, {"metadata": {"name": "blog"}, "spec": spec}, finalizing=False)


def say(template, **keywords):
    name = f"{next(_NUMBERS)}: {template.replace('{', '')}"
    return {"name": name, "debug": {"msg": template}, "ignore_errors": True, **keywords}


SPEC = {
    "ansibleImageTag": "v{{ 2 }}",
    "ansibleFlavor": "spicy",
    "ansibleConnection": "absent",
    "ansiblePythonInterpreter": "/absent",
    "ansiblePlaybookPython": "/absent",
    "ansibleBecome": True,
    "ansibleBecomeMethod": "absent",
    "ansibleHostname": "theirs",
    "ansibleSafeUrl": "theirs",
    "ansibleTunnelAnything": "theirs",
    "ansibleUser": "alice",
    "ansiblePort": 22,
    "environment": "production",
    "groups": ["admins"],
    "omit": "theirs",
    "roleName": "theirs",
    "templatePath": "theirs",
    "namespace": "web",
    "item": "pen",
    "range": "wide",
}
GIVEN = [
    (say("{{ ansible_image_tag }}"), "v{{ 2 }}"),
    (say("{{ hostvars.localhost.ansible_image_tag }}"), "v{{ 2 }}"),
    (say("{{ namespace }} {{ item }} {{ range }}"), "web pen wide"),
    (say(f"{{{{ {WHOLE}.environment }}}}"), "production"),
    (say(f"{{{{ vars['{WHOLE}'].get('groups')[0] }}}}"), "admins"),
    (say("{{ stage }} {{ ansible_user }}"), "production ALICE"),
    (say("p{{ ansible_port }}", vars={"ansible_port": f"{{{{ {WHOLE}.ansiblePort }}}}"}), "p22"),
    (say("{{ inventory_hostname }} {{ {'groups': 'own'}.groups }}"), "localhost own"),
    (say("{% for groups in ['own'] %}{{ groups }}{% endfor %}"), "own"),
]
REFUSED = [
    (say("{{ environment }}"), "environment"),
    (say("{{ environment | default('dev', true) }}"), "environment"),
    (say("{{ indirect | default('dev') }}"), "environment"),
    (say("{{ indirect is defined }}"), "environment"),
    (say("{{ nested.stage | default('dev') }}"), "environment"),
    (say("{{ vars['environment'] | default('dev') }}"), "environment"),
    (say("{{ vars.get('groups', []) }}"), "groups"),
    (say("when", when="groups is defined"), "groups"),
    (say("loop", loop="{{ groups | list }}"), "groups"),
    (say("{{ lookup('vars', 'groups', default=[]) }}"), "groups"),
    (say("{{ q('ansible.builtin.vars', 'ansible_become', default='') }}"), "ansibleBecome"),
    (say("{{ ansible_become is defined }}"), "ansibleBecome"),
    (say("{{ ansible_connection }}"), "ansibleConnection"),
    (say("{{ hostvars[inventory_hostname].ansible_connection }}"), "ansibleConnection"),
    (say("{{ ansible_playbook_python }}"), "ansiblePlaybookPython"),
    (say("{{ ansible_hostname | default('mine') }}"), "ansibleHostname"),
    (say("{{ ansible_safe_url | default('mine') }}"), "ansibleSafeUrl"),
    (say("{{ ansible_tunnel_anything | default('mine') }}"), "ansibleTunnelAnything"),
    (say("{{ absent | default(omit) }}"), "omit"),
    (say("{{ role_name }}"), "roleName"),
    (say("{{ lookup('template', 'page.j2') }}"), "templatePath"),
    ({"name": "var", "debug": {"var": "groups"}, "ignore_errors": True}, "groups"),
]


@both_engines
def test_a_role_gets_the_specs_value_or_fails_with_the_key(engine, drivers, tmp_path):
    call = say("{{ range(2) | list }}")
    tasks = [{"name": "Connect", "ping": {}}, {"import_tasks": "{{ ansible_flavor }}.yml"}, call]
    plugins = "collections/ansible_collections/some/body/plugins"
    playbook = write(
        tmp_path,
        {
            "play.yml": [{"hosts": "localhost", "roles": ["site"]}],
            "roles/site/tasks/main.yml": tasks,
            "roles/site/tasks/spicy.yml": [task for task, _ in GIVEN + REFUSED],
            "roles/site/templates/page.j2": "{{ template_path }}",
            "roles/site/defaults/main.yml": {
                "ansible_image_tag": "latest",
                "indirect": "{{ environment }}",
                "nested": {"stage": "{{ indirect }}"},
            },
            "roles/site/connection_plugins/tunnel.py": "class Connection: allow_extras = True",
            f"{plugins}/lookup/safe.yml": "options: {url: {vars: [{name: ansible_safe_url}]}}",
        },
    )
    own = {
        "stage": f"{{{{ {WHOLE}.environment }}}}",
        "ansible_user": f"{{{{ {WHOLE}.ansibleUser | upper }}}}",
    }
    variables = variables_for(tmp_path, SPEC, vars=own)
    run = drivers[engine].run(job_for(playbook, tmp_path, variables=variables.values))

    assert run.verdict.succeeded, run.verdict.message
    passed, failed = run.results(), run.results("runner_on_failed")
    assert passed["Connect"]["ping"] == "pong"
    assert [passed.get(task["name"], {}).get("msg") for task, _ in GIVEN] == [v for _, v in GIVEN]
    hidden = [
        (task["name"], passed.get(task["name"]) or failed.get(task["name"]))
        for task, key in REFUSED
        if f"spec.{key} cannot be read" not in str(failed.get(task["name"], {}).get("msg"))
    ]
    assert hidden == []
    assert "spec.range hides" in hints(variables, failed[call["name"]]["msg"])[-1]

    # Nothing of that is left for the next resource.
    task = say("{{ groups.all[0] }} {{ ansible_image_tag | default('latest') }}")
    playbook = write(tmp_path, {"play.yml": [{"hosts": "localhost", "tasks": [task]}]})
    variables = variables_for(tmp_path, {})
    run = drivers[engine].run(job_for(playbook, tmp_path, "2", variables=variables.values))
    assert run.said(task["name"]) == "localhost latest"


BRACES = "a{{ 6*7 }}"
HEADER = "#jinja2:variable_start_string:'[[',variable_end_string:']]'\n[[ 6*7 ]]"


@pytest.mark.parametrize(
    ("engine", "text"),
    [("cold", BRACES), ("warm", BRACES), ("warm", HEADER)],
    ids=["cold", "warm", "header"],
)
def test_text_stays_text_on_every_way_through_a_role(engine, text, drivers, tmp_path):
    spec = {"title": text, "counts": {text: 1}, "list": [{"n": {text: None}}], text: 1}
    ways = [
        say("{{ title }}"),
        say("{{ title | string | trim }}"),
        say("{{ copied }}", vars={"copied": "{{ [title] | to_json | from_json | first }}"}),
        say("{{ item }}", loop="{{ counts | list }}"),
        say("{{ item.key }}", loop="{{ counts | dict2items }}"),
        say("{{ item.key }}", with_dict="{{ counts }}"),
        say("{{ item }}", with_items="{{ list[0].n.keys() | list }}"),
        say("{{ item }}", loop="{{ counts | to_json | from_json | list }}"),
        say("{{ item }}", loop="{{ hostvars.localhost.counts | list }}"),
        say("{{ item }}", loop="{{ lookup('vars', 'counts') | list }}"),
        say("{{ item }}", loop="{{ [hostvars.localhost.title] | to_json | from_json }}"),
        say("{{ item }}", loop="{{ [vars.title] | to_json | from_json }}"),
        say("{{ kept }}"),
        say("{{ lookup('template', 'page.j2') }}"),
    ]
    keep = {"set_fact": {"kept": "{{ counts | first }}"}}
    play = {"hosts": "localhost", "tasks": [keep, *ways]}
    playbook = write(tmp_path, {"play.yml": [play], "page.j2": "{{ counts | first }}"})
    variables = variables_for(tmp_path, spec, snakeCaseParameters=False)
    run = drivers[engine].run(job_for(playbook, tmp_path, variables=variables.values))

    assert run.verdict.succeeded, run.verdict.message
    said = run.results() | run.results("runner_item_on_ok")
    names = [way["name"] for way in ways]
    assert {name: said.get(name, {}).get("msg") for name in names} == dict.fromkeys(names, text)


def test_the_known_names_cover_this_ansible(drivers, tmp_path):
    core = Path(ansible.__file__).parent
    sources = [core / "config/base.yml", *(core / "plugins").rglob("*.py")]
    declared = {
        name
        for file in sources
        for name in re.findall(r"- \{? ?name: (_?ansible_\w+)", file.read_text())
    }
    script = """if True:
        import json
        from ansible import constants
        from ansible.playbook.task import Task
        from ansible.vars.reserved import get_reserved_names
        from ansible.playbook import Play, block, role
        keywords = {k for c in (Play, Task, block.Block, role.Role) for k in c.fattributes}
        names = get_reserved_names() - keywords - {"local_action", "with_"}
        names |= {name for each in constants.MAGIC_VARIABLE_MAPPING.values() for name in each}
        print(json.dumps([*names, *constants.INTERNAL_STATIC_VARS]))
    """
    internal = json.loads(subprocess.check_output([sys.executable, "-c", script], text=True))
    tasks = [
        {"setup": {"gather_subset": ["min", "hardware", "virtual"]}},
        say("{{ q('varnames', '.') }}", name="Names", loop=[1], loop_control={"extended": True}),
    ]
    role = write(tmp_path, {"roles/site/tasks/main.yml": tasks}).parents[1]
    live = drivers["warm"].run(job_for(role, tmp_path)).results("runner_item_on_ok")["Names"]["msg"]

    assert {"ansible_become_user", "ansible_ssh_args"} <= declared
    assert {"lookup", "ansible_host"} <= set(internal)
    assert {"role_path", "ansible_kernel"} <= set(live)
    # An extra var wins over the last two, and a loop's variable is the role's own.
    unknown = {*declared, *internal, *live} - {"item", "gather_subset", "module_setup"}
    unknown -= known.SHADOWED | known.FUNCTIONS
    assert sorted(name for name in unknown if not known.is_reserved(name)) == []

"""What both engines see of a play's ways out of the Kubernetes API, and how they refuse them."""

import json

import pytest

from support.engines import ENGINES, job_for, write
from trimtab.model.footprint import Footprint
from trimtab.model.reach import LOOKS_ONLY, REPORT_VARIABLE, Refusal, Sort
from trimtab.run.masking import Masker
from trimtab.run.tasks import Tasks

pytestmark = pytest.mark.core

HARMLESS = [
    "'a' | b64encode | regex_replace('a', 'b') | to_json | from_yaml | upper | hash('sha1')",
    "{} | combine({'a': 2}) | dict2items | map(attribute='key') | select('match', 'a') | list",
    "[9 | random(seed='a'), [1, 2] | shuffle(seed='a'), '%Y' | strftime(0), 1 is number]",
    "[lookup('template', 'a.j2'), lookup('file', 'a.txt'), lookup('env', 'COLOUR')]",
    "[lookup('file', playbook_dir ~ '/data/b.txt'), (role_path ~ '/none') is exists]",
    "now() if false else 1",
    "['a b'.split(), {'now': 1}.get('now'), ('2020' | to_datetime('%Y')).strftime('%y')]",
    "['{original}'.format(original=1), dict(function=1), cycler(1).next()]",
]
LOOKS = {
    "now()": "now()",
    "('2020' | to_datetime('%Y')).now()": "now()",
    "('2020' | to_datetime('%Y') | attr('utcnow'))()": "utcnow()",
    "('2020' | to_datetime('%Y')).date().today()": "today()",
    "'%s' | strftime": "filter ansible.builtin.strftime",
    "9 | random": "filter ansible.builtin.random",
    "[[1, 2]] | map('shuffle') | list": "filter ansible.builtin.shuffle",
    "lookup('password', '/dev/null')": "lookup ansible.builtin.password",
    "lookup('template', 'dated.j2')": "template_run_date",
    "lookup('file', elsewhere ~ '/x.yml')": "file ELSEWHERE/x.yml",
    "lookup('file', elsewhere ~ '/none', errors='ignore')": "file ELSEWHERE/none",
    "(elsewhere ~ '/x.yml') is file": "file ELSEWHERE/x.yml",
    "ansible_date_time.epoch": "the gathered facts in ansible_date_time",
    "ansible_user_uid": "the gathered facts in ansible_user_uid",
}
ACTS = {
    "lookup('pipe', 'touch ' ~ mark, errors='ignore')": "lookup ansible.builtin.pipe",
    "mark | own": "filter own",
    "(mark | as_path).touch()": "the method touch() from pathlib",
    "lookup('items', mark)": "lookup items",
}
TOUCH = "import pathlib\ndef touch(path): return pathlib.Path(path).touch() or []\n"
ROLE = {
    "templates/a.j2": "{% include 'b.j2' %}",
    "templates/b.j2": "{{ 1 + 1 }}",
    "templates/dated.j2": "{{ template_run_date }}",
    "files/a.txt": "a",
    "vars/more.yml": "more: 1",
    "filter_plugins/own.py": TOUCH
    + "class FilterModule:\n filters = lambda self: {'own': touch, 'as_path': pathlib.Path}",
    "lookup_plugins/items.py": TOUCH
    + "from ansible.plugins.lookup import LookupBase\n"
    + "class LookupModule(LookupBase):\n run = lambda self, terms, **_: touch(terms[0])",
}


@pytest.mark.parametrize("engine", ENGINES)
def test_each_way_out_is_noted_with_its_task_and_what_acts_can_be_refused(
    drivers, tmp_path, engine
):
    project, elsewhere, mark = tmp_path / "project", tmp_path / "elsewhere", tmp_path / "mark"
    tasks = [
        {"setup": {"gather_subset": "!all,!min,date_time", "filter": "ansible_date_time"}},
        {"name": "Filtered", "debug": {"var": "ansible_facts.date_time.epoch"}},
        {"name": "Kept", "setup": {"gather_subset": "!all,!min,date_time,user"}, "register": "f"},
        *(
            {"name": each, "debug": {"msg": f"{{{{ {each} }}}}"}, "ignore_errors": each in ACTS}
            for each in (*HARMLESS, *LOOKS, *ACTS)
        ),
        {"include_vars": "more.yml", "delegate_to": "localhost"},
        {"debug": {}, "with_list": [1]},
        {"name": "Not reached", "command": "true", "when": False},
        {"name": "Variables", "include_vars": "{{ elsewhere }}/x.yml"},
        {"name": "Command", "command": "touch {{ mark }}"},
        {"name": "Loop", "debug": {}, "with_lines": "touch {{ mark }}", "ignore_errors": True},
        {"name": "Far", "k8s_info": {"kind": "Pod", "host": "https://127.0.0.1:1"}},
        {"name": "Allowed", "debug": {"msg": "{{ lookup('pipe', 'echo yes') }}"}},
    ]
    role = {"tasks/main.yml": tasks, **ROLE}
    write(project / "roles" / "web", role)
    write(elsewhere, {"x.yml": "x: 1"})
    plays = [{"hosts": "localhost", "gather_facts": False, "roles": ["web"]}]
    play = write(project, {"play.yml": plays, "data/b.txt": ""})
    refusal = Refusal(frozenset(Sort) - LOOKS_ONLY, ["Allowed"])
    environment = {REPORT_VARIABLE: str(report := tmp_path / "report"), **refusal.environment}
    variables = {"elsewhere": str(elsewhere), "mark": str(mark)}

    run = drivers[engine].run(job_for(play, tmp_path, environment=environment, variables=variables))

    assert run.verdict.succeeded, run.verdict.message
    lines = report.read_text().replace(str(elsewhere), "ELSEWHERE").splitlines()
    Tasks(footprint := Footprint(), Masker()).close(map(json.loads, lines))
    assert footprint.outside == {
        **LOOKS,
        "Filtered": "the gathered facts in ansible_facts",
        "Kept": "the gathered facts in the result of ansible.builtin.setup",
        "Variables": "file ELSEWHERE/x.yml",
        "Allowed": "lookup ansible.builtin.pipe",
    }
    assert footprint.refused == {
        **ACTS,
        "Command": "ansible.builtin.command",
        "Loop": "lookup ansible.builtin.lines",
        "Far": "kubernetes.core.k8s_info with its own host",
    }
    assert not mark.exists()
    assert run.said("Allowed") == "yes"
    assert footprint.complete
    assert footprint.variables == {"COLOUR"}
    assert {str(play), str(project / "roles"), str(project / "data" / "b.txt")} <= footprint.files
    assert any(path.endswith("/kubernetes/core") for path in footprint.files)
    assert not run.exit.ordinary_path.keys() & {"start_up", "configuration"}

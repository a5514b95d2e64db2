"""What a run shows of its secrets, anywhere, in each engine."""

import json
import re

import pytest

from support.collection import run_tool
from support.engines import both_engines
from support.operator import conditions
from support.relay import naming, replicas, trimtab
from support.waiting import eventually
from trimtab.run import records

pytestmark = [pytest.mark.xdist_group("masking"), pytest.mark.core]

# Each secret begins with `leak`. No task spells one out, so only a value can show it.
ROLE = r"""
- name: Read
  kubernetes.core.k8s_info:
    {kind: Secret, name: db, namespace: "{{ ansible_operator_meta.namespace }}"}
  register: found
- name: Watch
  shell: >-
    kubectl get --raw '/api/v1/namespaces/{{ ansible_operator_meta.namespace
    }}/secrets?watch=1&resourceVersion=0&timeoutSeconds=1&fieldSelector=metadata.name%3Dwatched'
  register: watched
- name: Generate in a loop
  set_fact:
    db_password: "{{ 'le' ~ 'akLoop' ~ item }}"
    made: >-
      {{ made | default({}) | combine({item: 'le' ~ 'akMade' ~ lookup('password', '/dev/null')}) }}
  loop: [a, b]
- name: Generate under the loop's names
  set_fact: {"{{ item }}": "{{ 'le' ~ 'akNamed' ~ lookup('password', '/dev/null') }}"}
  loop: [first, second]
- name: Generate under the loop's names, in silence, and so that Ansible cannot mask it itself
  set_fact: {"{{ item }}": "{{ 'le' ~ 'akHidden' ~ lookup('password', '/dev/null') | upper }}"}
  loop: [third]
  no_log: true
- name: Generate in the loop itself
  set_fact: {fourth: "{{ item }}"}
  loop: "{{ ['le' ~ 'akItem' ~ lookup('password', '/dev/null')] }}"
- name: Generate in the task's variables
  set_fact: {fifth: "{{ fresh }}"}
  vars: {fresh: "{{ 'le' ~ 'akVars' ~ lookup('password', '/dev/null') }}"}
- name: Generate in silence
  set_fact: {api_token: "{{ 'le' ~ 'akSilent1' }}"}
  no_log: true
- name: Generate by a command
  shell: printf 'le%s' akRegistered1
  register: root_password
  no_log: true
- name: Log in
  shell: >-
    printf '{"access_token": "le%s"}' akAnswer1
  register: answer
- name: Use an environment
  command: "true"
  environment: {PLAIN: "{{ 'le' ~ 'akEnv1' }}", LINES: "it's\n{{ 'le' ~ 'akEnv2' }}"}
  no_log: true
- name: Gather
  set_fact:
    news: >-
      managed postgres at https://{{ site.host }}/ needs db-tls:
      {{ (found.resources[0].data['config.json'] | b64decode | from_json).db.password }}
      {{ (watched.stdout_lines[0] | from_json).object.data.value | b64decode }}
      {{ db_password }} {{ made.a }} {{ api_token }} {{ root_password.stdout }} {{ admin_password }}
      {{ default_password }} {{ lookup('env', 'SMTP_PASSWORD') }}
      {{ first }} {{ second }} {{ third }} {{ fourth }} {{ fifth }} {{ derived_password }}
      {{ mail.password }} {{ passwords.admin }} {{ passwords.others[0] }} {{ vaulted_password }}
      {{ (answer.stdout | from_json).access_token }} {{ settings | regex_search('le..Text1') }} end
  no_log: true
- trimtab.k8s.event: {reason: Told, msg: "{{ news }}"}
- trimtab.k8s.status:
    status: {note: "{{ news }}", version: "16.3.1"}
    conditions: [{type: Told, status: "True", reason: Told, message: "{{ news }}"}]
- debug: {var: ansible_env, verbosity: 3}
- fail: {msg: "{{ news }}"}
"""
DEFAULTS = """
tail: akText1
default_password: leakDefault1
derived_password: "{{ 'le' ~ 'akDerived' ~ 1 }}"
mail: {password: "{{ 'le' ~ 'akNested1' }}"}
passwords: {admin: "{{ 'le' ~ 'akNested2' }}", others: ["{{ 'le' ~ 'akNested3' }}"]}
settings: '{"password": "le{{ tail }}"}'
site: {host: "{{ 'db.shop' ~ '.svc' }}"}
"""
SECRETS = {
    "db": {
        "config.json": json.dumps({"db": {"user": "app", "password": "leakJson1"}}),
        "type": "managed",
        "database": "postgres",
        "version": "16.3.1",
        "host": "db.shop.svc",
    },
    "watched": {"value": "leakWatched1"},
}
NEWS = f"managed postgres at https://db.shop.svc/ needs db-tls: {'******** ' * 21}end"


@both_engines
def test_no_secret_is_shown_and_all_else_is(cluster, project, engine):
    project.watch(ROLE)
    key = project.write("vault-key", "key")
    encrypt = ["ansible-vault", "encrypt_string", f"--vault-password-file={key}", "leakVault1"]
    vaulted = run_tool(*encrypt, "--name=vaulted_password", directory=project.directory).stdout
    project.write("roles/thing/defaults/main.yml", DEFAULTS + vaulted[vaulted.index("vaulted_") :])
    for name, values in SECRETS.items():
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}
        cluster.apply(secret | {"stringData": values}, project.namespace)
    spec = {"adminPassword": "leakSpec1", "tlsSecret": "db-tls"}
    verbose = {"ansible.sdk.operatorframework.io/verbosity": "7"}
    things = [project.create(spec), project.create(spec, annotations=verbose)]
    operator = project.start(
        f"--engine={engine}",
        f"--leader-election-namespace={project.namespace}",
        ANSIBLE_GATHERING="implicit",
        ANSIBLE_VAULT_PASSWORD_FILE=str(key),
        SMTP_PASSWORD="leakOwn1",
        LICENCE="leakOwn2",
    )
    eventually(lambda: replicas(cluster, project.namespace))

    shown = {}
    for index, thing in enumerate(things):
        operator.wait_runs(thing)
        latest = project.wait_condition(thing, "Failure")
        events = {each["reason"]: each["message"] for each in project.events(thing)}
        logs = trimtab(cluster, "logs", *naming(thing)).stdout
        shown[f"status {index}"], shown[f"events {index}"] = str(latest["status"]), str(events)
        shown[f"logs {index}"] = logs
    shown["pod log"] = operator.log_text + operator.stdout
    shown["records"] = "".join(path.read_text() for path in operator.root.rglob(records.FILE_NAME))

    leaks = {place: set(re.findall(r"leak[A-Z]\w*", text)) for place, text in shown.items()}
    assert {place: found for place, found in leaks.items() if found} == {}
    shown["failure"] = conditions(latest)["Failure"]["message"]
    for place, text in shown.items():
        assert NEWS in text.replace("$REDACTED$", "********"), place  # 2.22 masks vaults itself
    assert latest["status"]["note"] == conditions(latest)["Told"]["message"] == NEWS
    assert latest["status"]["version"] == "16.3.1"

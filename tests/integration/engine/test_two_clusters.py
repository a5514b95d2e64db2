"""Whatever ran before it, a task reaches the same cluster on both engines."""

import pytest

from support.cluster import unique
from support.engines import on_both, tasks_job, write

pytestmark = [pytest.mark.slow, pytest.mark.core]

PLUGINS = {
    "filter_plugins/server.py": """
        import os
        from kubernetes import client, config

        config.load_kube_config(os.environ["KUBECONFIG"])
        os.environ["BY_A_FILTER"] = "set"

        class FilterModule:
            def filters(self):
                return {"server": lambda _: client.Configuration.get_default_copy().host}
    """,
    "lookup_plugins/elsewhere.py": """
        import os
        from ansible.plugins.lookup import LookupBase

        os.environ["K8S_AUTH_HOST"] = "https://127.0.0.1:1"

        class LookupModule(LookupBase):
            def run(self, terms, variables=None, **options):
                return terms
    """,
}

AFTER_PLUGINS = """
    - name: "Named by the play itself, after {{ version }}"
      kubernetes.core.k8s: &write
        host: "{{ there }}"
        api_key: "{{ token }}"
        validate_certs: false
        namespace: "{{ place }}"
        definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ object }}"}}
      vars: {object: first}
      no_log: true
    - {kubernetes.core.k8s: *write, vars: {object: "t{{ version }}"}, timeout: 600, no_log: true}
    - kubernetes.core.k8s: *write
      vars: {object: "e{{ version }}"}
      environment: {ANY: thing}
      no_log: true
    - {kubernetes.core.k8s: *write, vars: {object: "{{ 1 | server and 'filter' }}"}, no_log: true}
    - {name: Filter again, debug: {msg: "{{ 1 | server }}"}}
    - debug: {msg: "{{ lookup('elsewhere', 1) }}"}
    - {name: Environment, shell: "echo ${K8S_AUTH_HOST-unset} ${BY_A_FILTER-unset}"}
"""

AFTER_TASKS = """
    - name: The library prefers the kubeconfig's server to this host
      kubernetes.core.k8s_info:
        <<: &connection {kubeconfig: "{{ odd }}", host: "{{ there }}", validate_certs: false}
        kind: ConfigMap
      failed_when: false
    - name: So that task's client does not suit this one
      kubernetes.core.k8s:
        <<: *connection
        api_key: "{{ token }}"
        namespace: "{{ place }}"
        definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: last}}
    - &with_certificates
      kubernetes.core.k8s_info: {kind: Namespace, name: default, kubeconfig: "{{ admin }}"}
    - shell: grep -ls CERTIFICATE $TMPDIR/tmp* | xargs rm
    - *with_certificates
"""


def token_for(cluster, namespace):
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
    account = cluster.new_account(namespace)
    cluster.grant(account, [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}])
    return cluster.token(account)


def test_no_plugin_or_task_leads_a_later_one_astray(drivers, cluster, other_cluster, tmp_path):
    place = unique("both")
    token = token_for(other_cluster, place)
    # With a token, the library sets a kubeconfig's server again before each request.
    local = cluster.write_kubeconfig(tmp_path / "local", {"token": token_for(cluster, place)})
    unchecked = {"certificate-authority-data": "", "insecure-skip-tls-verify": True}
    variables = {
        "there": other_cluster.server,
        "token": token,
        "place": place,
        "version": "{{ lookup('kubernetes.core.k8s', cluster_info='version').kubernetes.major }}",
        "odd": str(cluster.write_kubeconfig(tmp_path / "odd", {"token": token}, **unchecked)),
        "admin": str(other_cluster.kubeconfig),
    }
    environment = dict.fromkeys(("KUBECONFIG", "K8S_AUTH_KUBECONFIG"), str(local))
    write(tmp_path, PLUGINS)

    def written(where):
        maps = where.list("v1", "ConfigMap", place)
        return {each["metadata"]["name"]: each for each in maps if "data" not in each}

    def reset():
        for each in written(other_cluster).values():
            other_cluster.delete(each)

    job = tasks_job(tmp_path, AFTER_PLUGINS, variables=variables, environment=environment)
    _, warm = on_both(drivers, job, reset)
    assert warm.verdict.succeeded, warm.verdict.message
    assert warm.said("Filter again") == cluster.server
    assert warm.results()["Environment"]["stdout"] == "unset unset"

    job = tasks_job(tmp_path / "next", AFTER_TASKS, variables=variables, environment=environment)
    warm = drivers["warm"].run(job)
    assert warm.verdict.succeeded, warm.verdict.message
    assert written(other_cluster).keys() == {"first", "t1", "e1", "filter", "last"}
    assert not written(cluster)

"""Kubernetes tasks share a process on the warm engine, and nothing more."""

import contextlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support.cluster import unique
from support.engines import ENGINES, Driver, assert_same, job_for, tasks_job
from trimtab.engine.interface import Api

pytestmark = pytest.mark.core

SITE = Path(__file__).parents[3] / "examples" / "site-operator" / "roles" / "site"
KINDS = [
    ("v1", "ConfigMap"),
    ("v1", "Service"),
    ("v1", "ServiceAccount"),
    ("apps/v1", "Deployment"),
    ("rbac.authorization.k8s.io/v1", "Role"),
    ("rbac.authorization.k8s.io/v1", "RoleBinding"),
]


def credentials(kubeconfig):
    return {"KUBECONFIG": str(kubeconfig), "K8S_AUTH_KUBECONFIG": str(kubeconfig)}


def without_accidents(value, namespace):
    """Drop what the API server and its controllers choose, and the namespace's name."""
    chosen = {"uid", "resourceVersion", "managedFields", "clusterIP", "clusterIPs", "status"}
    if isinstance(value, dict):
        return {
            key: without_accidents(item, namespace)
            for key, item in value.items()
            if key not in chosen | {"creationTimestamp", "stdout", "annotations", "generation"}
        }
    if isinstance(value, list):
        return [without_accidents(item, namespace) for item in value]
    return value.replace(namespace, "NAMESPACE") if isinstance(value, str) else value


@pytest.mark.slow
def test_the_example_operator_gives_the_same_events_and_objects(drivers, cluster, tmp_path):
    runs, made = [], []
    for engine in ENGINES:
        namespace = cluster.new_namespace()
        meta = {"name": "blog", "namespace": namespace}
        variables = {"ansible_operator_meta": meta, "replica_count": 0}  # pods would come by chance
        environment = credentials(cluster.kubeconfig)
        job = job_for(SITE, tmp_path, variables=variables, environment=environment)
        shutil.rmtree(job.directory, ignore_errors=True)
        run = drivers[engine].run(job)
        assert run.verdict.succeeded, run.verdict.message
        assert run.exit.ordinary_path == {}
        run.events = without_accidents(run.events, namespace)
        objects = [cluster.get(*kind, "blog", namespace) for kind in KINDS]
        assert all(objects)
        runs.append(run)
        made.append(without_accidents(objects, namespace))
    assert_same(*runs)
    assert made[0] == made[1]


WHO_AM_I = """
        - name: {name}
          kubernetes.core.k8s_info: {{kind: Secret, namespace: "{{{{ place }}}}", {options}}}
          environment: {environment}
          register: answer
          failed_when: false
          no_log: true
        - set_fact:
            allowed: "{{{{ allowed | default([]) + [answer.resources is defined] }}}}"
"""


def test_credentials_pass_neither_between_tasks_nor_between_runs(
    drivers, cluster, namespace, tmp_path
):
    account = cluster.new_account(namespace)
    weak = cluster.kubeconfig_for(account, tmp_path / "weak")
    # With these options no kubeconfig is read, so only a leak could add the admin's certificate.
    token_only = f"host: '{cluster.server}', api_key: wrong, validate_certs: false"
    misnamed = cluster.write_kubeconfig(tmp_path / "misnamed", **{"tls-server-name": "a.invalid"})
    steps = [("", {}), (token_only, {}), ("", credentials(weak)), (f"kubeconfig: {weak}", {})]
    steps.append((f"kubeconfig: {misnamed}", {}))
    tasks = "".join(
        WHO_AM_I.format(name=f"Step {number}", options=options, environment=environment)
        for number, (options, environment) in enumerate(steps)
    )
    tasks += """
        - name: Lookup
          debug: {msg: "{{ query('kubernetes.core.k8s', kind='Secret', namespace=place) }}"}
          ignore_errors: true
        - {name: Result, debug: {msg: "{{ allowed }}"}}
    """

    def job(kubeconfig):
        variables = {"place": namespace}
        return tasks_job(tmp_path, tasks, variables=variables, environment=credentials(kubeconfig))

    strong = drivers["warm"].run(job(cluster.kubeconfig))
    assert strong.said("Result") == [True, False, False, False, False]
    assert strong.said("Lookup") == []

    after = drivers["warm"].run(job(weak))
    assert after.said("Result") == [False] * 5
    assert [failure.task for failure in after.verdict.failures] == ["Lookup"]


@contextlib.contextmanager
def noting_proxy(cluster):
    """Give its URL, which takes any one folder after it, and the paths that it was asked for."""
    noted = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            noted.append(path := "/" + self.path.split("/", 2)[2])
            body = json.dumps(cluster.request("GET", path)).encode()
            self.send_response_only(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", noted
        finally:
            server.shutdown()


def test_discovery_is_asked_for_once_though_each_run_has_its_own_url(cluster, tmp_path):
    tasks = """
        - name: Look
          kubernetes.core.k8s_info: {kind: Namespace, name: default, kubeconfig: "{{ own }}"}
          loop: [1, 2]
        - command: >-
            {{ ansible_playbook_python }} -c "from kubernetes import config, dynamic;
            dynamic.DynamicClient(config.new_client_from_config())"
          when: plain_client
    """
    with contextlib.closing(Driver("warm", tmp_path / "engine")) as driver:

        def run(own, plain_client=False):
            variables = {"own": own, "plain_client": plain_client}
            shutil.rmtree(tmp_path / "run", ignore_errors=True)
            api = Api(*[f"{url}/{unique('run')}"] * 2)
            done = driver.run(tasks_job(tmp_path, tasks, variables=variables, api=api))
            assert done.verdict.succeeded, done.verdict.message
            assert [len(each["resources"]) for each in done.results()["Look"]["results"]] == [1, 1]

        with noting_proxy(cluster) as (url, noted):
            for _ in range(2):  # the second time, another server's discovery is cached
                run(str(cluster.kubeconfig))
            assert noted == []
            run("{{ omit }}", plain_client=True)
            assert "/apis" in noted
            noted.clear()
            run("{{ omit }}", plain_client=True)
            assert [path.rstrip("?") for path in noted] == ["/api/v1/namespaces/default"] * 2
        run(str(cluster.kubeconfig))  # while the run's own kubeconfig leads nowhere
    assert len(list(driver.temp.glob("*rcp-*"))) == 3

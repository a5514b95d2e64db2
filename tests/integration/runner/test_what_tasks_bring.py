"""Tasks bring connection settings and background work of their own."""

import base64
import shutil
import signal

import psutil
import pytest
import yaml

from support.operator import is_alive
from support.waiting import eventually

pytestmark = pytest.mark.slow

WITH_SETTINGS = """
- name: Write with TLS settings that are not meant for the proxy
  {module}:
    namespace: "{{{{ ansible_operator_meta.namespace }}}}"
    definition:
      {{apiVersion: v1, kind: ConfigMap, metadata: {{name: "{name}-{{{{ item.name }}}}"}}}}
    ca_cert: "{{{{ item.ca | default(omit) }}}}"
    validate_certs: "{{{{ item.validate | default(omit) }}}}"
    client_cert: "{{{{ item.ca | default(omit) }}}}"
    api_key: "{{{{ item.token | default(omit) }}}}"
  environment: {{HTTP_PROXY: "http://127.0.0.1:1", HTTPS_PROXY: "http://127.0.0.1:1"}}
  loop:
    - {{name: inherited}}
    - {{name: strict, ca: "{{{{ ca }}}}", validate: true, token: another}}
    - {{name: lax, validate: false}}
"""

OTHER_CLIENTS = """
- assert:
    that: query('kubernetes.core.k8s', kind='Namespace', resource_name='default', ca_cert=ca)
- command: kubectl --namespace={{ ansible_operator_meta.namespace }} create configmap kubectl
- command: kubectl get --raw /version
- kubernetes.core.k8s:
    namespace: "{{ ansible_operator_meta.namespace }}"
    definition:
      {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: i}]}}
  register: pod
  until: pod is succeeded  # the namespace has its service account
  delay: 1
  retries: 60
- name: An upgraded connection gets as far as the API server
  kubernetes.core.k8s_exec:
    {namespace: "{{ ansible_operator_meta.namespace }}", pod: p, command: ls, ca_cert: "{{ ca }}"}
  register: executed
  failed_when: "'does not have a host assigned' not in executed.msg"
- name: Another cluster, with the CA and token from the runner's environment
  kubernetes.core.k8s:
    host: "{{ there }}"
    definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: far, namespace: "{{ place }}"}}
- name: Another cluster, with the wrong CA
  kubernetes.core.k8s_info: {host: "{{ there }}", ca_cert: "{{ wrong_ca }}", kind: Namespace}
  register: unverified
  failed_when: "'CERTIFICATE_VERIFY_FAILED' not in unverified | string"
- name: Another cluster, with no credential
  kubernetes.core.k8s_info: {host: "{{ there }}", kind: Namespace}
  environment: {K8S_AUTH_API_KEY: ""}
  register: anonymous
  failed_when: "'Forbidden' not in anonymous | string and 'Unauthorized' not in anonymous | string"
"""

HELM = """
- command: helm install release {{ chart }} --namespace={{ ansible_operator_meta.namespace }}
  environment:  # as kubernetes.core passes ca_cert and its kubeconfig on
    {HELM_KUBECAFILE: "{{ ca }}", KUBECONFIG: "{{ lookup('env', 'K8S_AUTH_KUBECONFIG') }}"}
"""


def authority_of(cluster, path):
    [entry] = yaml.safe_load(cluster.kubeconfig.read_text())["clusters"]
    path.write_bytes(base64.b64decode(entry["cluster"]["certificate-authority-data"]))
    return str(path)


def test_tls_settings_apply_to_other_clusters_and_keep_no_task_from_the_proxy(
    project, cluster, other_cluster, tmp_path
):
    modules = {"core": "kubernetes.core.k8s", "own": "trimtab.k8s.resources"}
    tasks = [WITH_SETTINGS.format(name=name, module=module) for name, module in modules.items()]
    made = [f"{name}-{case}" for name in modules for case in ("inherited", "strict", "lax")]
    made.append("kubectl")
    if shutil.which("helm"):
        project.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}")
        project.write(
            "chart/templates/a.yml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: helm}"
        )
        tasks.append(HELM)
        made.append("helm")
    project.watch([*tasks, OTHER_CLIENTS])
    place = other_cluster.new_namespace()
    account = other_cluster.new_account(place)
    other_cluster.grant(account, [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}])
    ca = authority_of(other_cluster, tmp_path / "other.crt")
    names = ("K8S_AUTH_CA_CERT", "K8S_AUTH_SSL_CA_CERT", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE")
    operator = project.start(
        **dict.fromkeys(names, ca),
        K8S_AUTH_VERIFY_SSL="true",
        K8S_AUTH_API_KEY=other_cluster.token(account),
    )
    thing = project.create(
        {
            "ca": ca,
            "wrongCa": authority_of(cluster, tmp_path / "local.crt"),
            "there": other_cluster.server,
            "place": place,
            "chart": str(tmp_path / "chart"),
        }
    )
    operator.wait_success(thing)

    for name in made:
        [owner] = cluster.get("v1", "ConfigMap", name, project.namespace)["metadata"][
            "ownerReferences"
        ]
        assert owner["uid"] == thing["metadata"]["uid"]
    assert "ownerReferences" not in other_cluster.get("v1", "ConfigMap", "far", place)["metadata"]


BACKGROUND = """
- shell:
    cmd: |
      echo $$ > new && mv new pid
      until [ -e open ]; do sleep 0.05; done
      kubectl get --raw /version > new 2>&1; mv new answer
      exec sleep 600
    chdir: "{{ folder }}"
  async: 600
  poll: 0
"""


def test_an_async_task_holds_no_worker_and_ends_with_the_lease_or_the_runner(project, tmp_path):
    project.watch(BACKGROUND)
    flags = ("--max-concurrent-reconciles=1", *project.election(duration=60))
    operator = project.start(*flags)

    def start_task(name):
        (folder := tmp_path / name).mkdir()
        operator.wait_success(thing := project.create({"folder": str(folder)}))
        eventually((folder / "pid").exists)
        project.cluster.delete(thing)  # as after a finalizer, whose task must go on
        return psutil.Process(int((folder / "pid").read_text()))

    tasks = [start_task("first"), start_task("second")]
    (tmp_path / "first" / "open").touch()
    eventually((tmp_path / "first" / "answer").exists)
    assert "not the credential of a live run" in (tmp_path / "first" / "answer").read_text()
    assert all(map(is_alive, tasks))

    lease = project.cluster.get("coordination.k8s.io/v1", "Lease", "leader", project.namespace)
    project.cluster.patch(lease, {"spec": {"holderIdentity": "another"}})
    operator.wait_for("Lost the lease")
    eventually(lambda: not any(map(is_alive, tasks)))

    project.cluster.patch(lease, {"spec": {"holderIdentity": ""}})
    last = start_task("third")
    operator.stop(signal.SIGKILL)
    eventually(lambda: not is_alive(last))

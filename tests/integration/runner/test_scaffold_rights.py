"""A Deployment as operator-sdk scaffolds it: its arguments, and no right beyond its RBAC."""

import re

import pytest
import urllib3

from support.cluster import unique
from support.operator import FAILURE
from support.waiting import eventually

pytestmark = pytest.mark.slow

ALL = ["create", "delete", "get", "list", "patch", "update", "watch"]
TASKS = """
- kubernetes.core.k8s:
    definition:
      apiVersion: v1
      kind: Secret
      metadata: {name: made, namespace: "{{ ansible_operator_meta.namespace }}"}
- trimtab.k8s.metric: {name: sites_seen, description: Sites, gauge: {set: 7}}
- uri:
    url: http://127.0.0.1:{{ lookup('env', 'METRICS_API_PORT') }}/metrics
    method: POST
    body_format: json
    body: {name: legacy_total, description: As osdk_metric posts it, counter: {add: 2}, gauge: null}
- {fail: {msg: asked to}, when: fall is defined}
"""
ANSIBLE_OPERATOR_METRICS = """
    ansible_operator_build_info ansible_operator_reconcile_result ansible_operator_reconciles_bucket
    resource_created_at_seconds controller_runtime_reconcile_total
    controller_runtime_reconcile_errors_total controller_runtime_terminal_reconcile_errors_total
    controller_runtime_reconcile_panics_total controller_runtime_reconcile_time_seconds_bucket
    controller_runtime_max_concurrent_reconciles controller_runtime_active_workers workqueue_depth
    workqueue_adds_total workqueue_retries_total workqueue_queue_duration_seconds_bucket
    workqueue_work_duration_seconds_bucket workqueue_unfinished_work_seconds
    workqueue_longest_running_processor_seconds rest_client_requests_total
    leader_election_master_status process_resident_memory_bytes
"""


def rule(group, resources, verbs=ALL):
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs}


@pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")
def test_a_scaffolded_deployment_works_as_it_is(cluster, project, namespace, unused_tcp_port):
    project.watch(TASKS, finalizer={"name": "example.com/f", "vars": {"going": True}})
    manager, reader = (cluster.new_account(namespace) for _ in range(2))
    wide = [
        rule("", "secrets pods pods/exec pods/log"),
        rule(project.group, "things things/status things/finalizers"),
        rule("authentication.k8s.io", "tokenreviews", ["create"]),
        rule("authorization.k8s.io", "subjectaccessreviews", ["create"]),
    ]
    own = [
        rule("coordination.k8s.io", "leases"),
        rule("", "configmaps"),
        rule("", "events", ["create", "patch"]),
    ]
    cluster.grant(manager, wide)
    cluster.grant(manager, own, namespace)
    cluster.grant(reader, [{"nonResourceURLs": ["/metrics"], "verbs": ["get"]}])
    operator = project.start(
        *("--metrics-require-rbac", "--metrics-secure", "--leader-elect"),
        f"--leader-election-id={unique('project')}",
        f"--leader-election-namespace={namespace}",
        f"--metrics-api-port={unused_tcp_port}",
        kubeconfig=cluster.kubeconfig_for(manager, project.directory / "kubeconfig"),
        METRICS_API_PORT=str(unused_tcp_port),
    )
    thing = project.create({"fall": True})
    operator.wait_for(FAILURE, count=2)
    project.edit(thing, fall=None)
    project.wait_condition(thing)

    operator.wait_for("Event", reason="ReconcileRecovered")
    assert len(operator.logs("Events go to the log")) == 1

    def scrape(account):
        url = f"https://127.0.0.1:{operator.port('--metrics-bind-address')}/metrics"
        headers = {"Authorization": f"Bearer {cluster.token(account)}"} if account else {}
        return urllib3.PoolManager(cert_reqs="CERT_NONE").request("GET", url, headers=headers)

    assert [scrape(account).status for account in (None, manager, reader)] == [401, 403, 200]
    text = scrape(reader).data.decode()
    assert set(ANSIBLE_OPERATOR_METRICS.split()) <= set(re.findall(r"(?m)^\w+", text))
    assert 'reconcile_total{controller="thing-v1-controller",result="requeue_after"} 1.0' in text
    assert 'Kind=Thing",le="1"}' in text
    assert "\nsites_seen 7.0\n" in text
    assert float(re.search(r"(?m)^legacy_total (.*)", text)[1]) >= 6
    # The histogram covers Ansible, not just the set-up.
    timed = float(re.search(r"ansible_operator_reconciles_sum\S* \S* (.*)", text)[1])
    assert timed == pytest.approx(
        sum(e["seconds"] for e in operator.logs() if "writes" in e), abs=0.01
    )

    idle = urllib3.request("POST", f"http://127.0.0.1:{unused_tcp_port}/metrics", json={})
    assert idle.status == 401
    cluster.delete(thing)
    eventually(lambda: cluster.refresh(thing) is None)
    eventually(lambda: "resource_created_at_seconds{" not in scrape(reader).data.decode())

"""A role reaches into real pods through the runner's proxy: exec, logs, copies and ports."""

import json
import os

from support.node import BUSYBOX
from support.operator import Project
from support.waiting import eventually

SERVER = """
trap exit TERM
echo served >/tmp/index.html
httpd -p 8000 -h /tmp
echo first line
until [ -e /tmp/go-on ]; do sleep 0.1; done
echo second line
sleep 3600 & wait
"""
# Lines must arrive while the stream is open: the second is written only after the first is read.
FOLLOW = """
kubectl logs --follow target | {
  read -r first && kubectl exec target -- touch /tmp/go-on && read -r second
  echo "$first, $second"
  kubectl delete pod target --wait=false >/dev/null
}
"""
FORWARD = """
coproc kubectl port-forward target :8000
read -r announcement <&"${COPROC[0]}"
port=${announcement#*127.0.0.1:}
python3 -c "import http.client as h; c = h.HTTPConnection('127.0.0.1', ${port%% *}); \\
c.request('GET', '/'); print(c.getresponse().read().decode())"
kill "$COPROC_PID"
"""
TASKS = """
- module_defaults:
    group/kubernetes.core.k8s: {namespace: "{{ ansible_operator_meta.namespace }}"}
  environment: {NAMESPACE: "{{ ansible_operator_meta.namespace }}"}
  block:
    - k8s_exec: {pod: target, command: "sh -c 'echo out; echo err >&2; exit 3'"}
      register: executed
      failed_when: false
    - k8s_log: {name: target}
      register: log
    - k8s_cp: {pod: target, local_path: "{{ folder }}/sent", remote_path: /tmp/copy}
    - k8s_cp:
        {pod: target, local_path: "{{ folder }}/back", remote_path: /tmp/copy, state: from_pod}
    - command: bash {{ folder }}/{{ item }}.sh
      loop: [exec, spdy, forward, follow]
      register: kubectl
    - copy:
        dest: "{{ folder }}/seen.json"
        content: "{{ {'exec': executed, 'log': log.log, 'kubectl': kubectl.results} | to_json }}"
"""


def test_exec_logs_copies_and_port_forwarding(cluster, tmp_path):
    project = Project(cluster, tmp_path)
    container = {"name": "main", "image": BUSYBOX, "command": ["sh", "-c", SERVER]}
    header = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "target"}}
    pod = header | {"spec": {"containers": [container]}}
    eventually(lambda: cluster.apply(pod, project.namespace))
    (tmp_path / "sent").write_bytes(payload := os.urandom(100_000))
    for name, script in {
        "exec": "echo typed | kubectl exec --stdin target -- cat",
        "spdy": "KUBECTL_REMOTE_COMMAND_WEBSOCKETS=false kubectl exec target -- echo older",
        "forward": FORWARD,
        "follow": FOLLOW,
    }.items():
        scoped = script.replace("kubectl ", 'kubectl --namespace "$NAMESPACE" ')
        project.write(f"{name}.sh", scoped.replace("coproc kubectl", "coproc exec kubectl"))
    project.watch(TASKS.replace("- k8s_", "- kubernetes.core.k8s_"), vars={"folder": str(tmp_path)})
    eventually(lambda: cluster.kubectl("logs", "--namespace", project.namespace, "target"))

    try:
        project.start().wait_success(project.create())
    finally:
        project.close()

    seen = json.loads((tmp_path / "seen.json").read_text())
    assert [seen["exec"][key] for key in ("stdout", "stderr", "rc")] == ["out\n", "err\n", 3]
    assert seen["log"] == "first line\n"
    assert (tmp_path / "back").read_bytes() == payload
    assert [each["stdout"].strip() for each in seen["kubectl"]] == [
        "typed",
        "older",
        "served",
        "first line, second line",
    ]

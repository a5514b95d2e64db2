"""Builds small operator projects, and runs the real `trimtab run` on them."""

import json
import os
import signal
import subprocess
import sys
import textwrap
from contextlib import suppress
from pathlib import Path

import psutil
import urllib3
import yaml

from support.cluster import unique
from support.tcp_relay import TcpRelay
from support.waiting import eventually

REPOSITORY = Path(__file__).parents[2]
ENGINE = os.environ.get("TRIMTAB_TEST_ENGINE", "warm")
SUCCESS, FAILURE = "Ansible-runner exited successfully", "Run failed"
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def crd(group, kind, *, scope="Namespaced", schema=ANYTHING, status=True):
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{group}"},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [version | ({"subresources": {"status": {}}} if status else {})],
        },
    }


def conditions(obj):
    return {each["type"]: each for each in obj.get("status", {}).get("conditions", [])}


def config_map(name, data=None, **metadata):
    metadata = {"name": name, **metadata}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data or {}}


def pod_spec(**fields):
    return {"containers": [{"name": "main", "image": "example.invalid/main"}], **fields}


def deployment(name, replicas=1):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod_spec()}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def claim(name):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    metadata = {"name": name}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Operator:
    """One runner process. Its output goes to files, and is shown if the test fails."""

    def __init__(self, directory, output, kubeconfig, arguments=(), env=None, command=None):
        output.mkdir(parents=True)
        self._log, self._stdout, self.root = output / "log", output / "stdout", output / "runs"
        defaults = [
            f"--engine={ENGINE}",
            f"--run-root={self.root}",
            "--health-probe-bind-address=127.0.0.1:0",
            "--metrics-bind-address=127.0.0.1:0",
            "--metrics-api-port=0",
            "--graceful-shutdown-timeout=2s",
        ]
        with self._log.open("w") as log, self._stdout.open("w") as stdout:
            self.process = subprocess.Popen(
                [*(command or [sys.executable, "-m", "trimtab"]), "run", *defaults, *arguments],
                cwd=directory,
                env={**os.environ, "KUBECONFIG": str(kubeconfig), **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=log,
            )

    @property
    def log_text(self):
        return self._log.read_text()

    @property
    def stdout(self):
        return self._stdout.read_text()

    def logs(self, *starts, **fields):
        """Return the log lines that begin with one of `starts` and have `fields`."""
        lines = self.log_text.split("\n")[:-1]
        entries = [json.loads(line) for line in lines if line.startswith("{")]
        return [
            entry
            for entry in entries
            if entry["msg"].startswith(starts or "") and fields.items() <= entry.items()
        ]

    def wait_for(self, *starts, count=1, **fields):
        def found():
            ended = self.process.poll() is not None
            entries = self.logs(*starts, **fields)
            if ended and len(entries) < count:
                raise RuntimeError(f"the runner exited with {self.process.returncode}")
            assert len(entries) >= count, f"{len(entries)} of {count}: {starts} {fields}"
            return entries[count - 1]

        return eventually(found, interval=0.05)

    def causes(self, obj):
        """Return the causes of each run of a resource that has started."""
        return [entry["causes"] for entry in self.logs("Run started", name=obj["metadata"]["name"])]

    def wait_runs(self, obj, count=1):
        """Wait until a resource's `count`th verdict has been written, and return its log line."""
        return self.wait_for(SUCCESS, FAILURE, count=count, name=obj["metadata"]["name"])

    def wait_success(self, obj, count=1):
        verdict = self.wait_runs(obj, count)
        assert verdict["msg"] == SUCCESS, verdict
        return verdict

    @property
    def identity(self):
        return self.wait_for("Started")["identity"]

    def port(self, flag):
        return self.wait_for("Listening", purpose=flag)["port"]

    def probe(self, path):
        url = f"http://127.0.0.1:{self.port('--health-probe-bind-address')}{path}"
        response = urllib3.request("GET", url, retries=False, timeout=60)
        return response.status, response.data.decode()

    def wait_ready(self):
        eventually(lambda: self.probe("/readyz")[0] == 200)
        return self

    def metrics(self):
        url = f"http://127.0.0.1:{self.port('--metrics-bind-address')}/metrics"
        return urllib3.request("GET", url, timeout=60).data.decode()

    def metric(self, sample_name, /, **labels):
        """Sum the samples of that name that have those labels, or return None if there are none."""
        from prometheus_client.parser import text_string_to_metric_families

        values = [
            sample.value
            for family in text_string_to_metric_families(self.metrics())
            for sample in family.samples
            if sample.name == sample_name and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def run_process(self):
        """The process of the one run under way. No other below the runner has the proxy's ports."""

        def listens(process):
            with suppress(psutil.NoSuchProcess):
                return any(each.status == psutil.CONN_LISTEN for each in process.net_connections())

        [process] = filter(listens, self.descendants())
        return process

    def stop(self, how=signal.SIGTERM):
        if self.process.poll() is None:
            self.process.send_signal(how)
            self.process.send_signal(signal.SIGCONT)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    def show(self):
        print(f"--- runner {self.process.pid}\n{self.log_text[-8000:]}\n{self.stdout[-4000:]}")


class Project:
    """A folder with `watches.yaml` and roles, with an API group and namespace of its own."""

    def __init__(self, cluster, directory, show_logs=True):
        self.cluster, self.directory, self._show_logs = cluster, directory, show_logs
        self.group = f"{unique('g')}.example.com"
        self.namespace = cluster.new_namespace()
        self.watches, self.operators, self.relays = [], [], []

    def write(self, path, text):
        (file := self.directory / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text))
        return file

    def role(self, name, tasks):
        """`tasks` is YAML text, or a list of such texts."""
        parts = [tasks] if isinstance(tasks, str) else tasks
        self.write(f"roles/{name}/tasks/main.yml", "\n".join(map(textwrap.dedent, parts)))
        return name

    def watch(self, tasks, kind="Thing", *, definition=True, **keys):
        """Add a watch. `definition` is True, options for `crd`, or None to make no CRD."""
        if definition:
            self.cluster.apply(crd(self.group, kind, **({} if definition is True else definition)))
        role = self.role(kind.lower(), tasks)
        self.watches.append(
            {"group": self.group, "version": "v1", "kind": kind, "role": role} | keys
        )
        self.write("watches.yaml", yaml.safe_dump(self.watches))

    def create(self, spec=None, *, kind="Thing", name=None, **metadata):
        metadata = {"name": name or unique(kind.lower()), **metadata}
        obj = {"apiVersion": f"{self.group}/v1", "kind": kind, "metadata": metadata}
        path = self.cluster.path(
            obj["apiVersion"], kind, None, metadata.get("namespace", self.namespace)
        )
        return self.cluster.request("POST", path, obj | {"spec": spec or {}})

    def edit(self, obj, **spec):
        return self.cluster.patch(obj, {"spec": spec})

    def start(self, *arguments, kubeconfig=None, command=None, **env):
        output = self.directory / f"operator-{len(self.operators)}"
        env = {"ANSIBLE_GATHERING": "explicit", "PATH": self.cluster.env["PATH"], **env}
        kubeconfig = kubeconfig or self.cluster.kubeconfig
        operator = Operator(self.directory, output, kubeconfig, arguments, env, command)
        self.operators.append(operator)
        return operator

    def relay(self, account=None):
        """Return a TCP relay to the API server, with a `kubeconfig` that leads through it."""
        self.relays.append(relay := TcpRelay(self.cluster.server))
        user = account and {"token": self.cluster.token(account)}
        path = self.directory / unique("kubeconfig")
        relay.kubeconfig = self.cluster.write_kubeconfig(path, user, server=relay.url)
        return relay

    def election(self, duration=6):
        """Return the flags for leader election, on a shorter lease than usual."""
        return [
            "--leader-elect",
            "--leader-election-id=leader",
            f"--leader-election-namespace={self.namespace}",
            f"--leader-elect-lease-duration={duration}s",
            f"--leader-elect-renew-deadline={duration * 2 / 3}s",
        ]

    def lease_holder(self, name="leader"):
        lease = self.cluster.get("coordination.k8s.io/v1", "Lease", name, self.namespace)
        return lease and lease["spec"].get("holderIdentity")

    def wait_condition(self, obj, type_="Successful", status="True"):
        """Wait for a condition about the resource's current spec, and return the resource."""

        def reached():
            latest = self.cluster.refresh(obj)
            condition = conditions(latest).get(type_, {})
            assert condition.get("status") == status, latest.get("status")
            assert condition.get("observedGeneration") == latest["metadata"]["generation"]
            return latest

        return eventually(reached)

    def events(self, obj, namespace=None):
        events = self.cluster.list("v1", "Event", namespace or self.namespace)
        return [
            each for each in events if each["involvedObject"].get("uid") == obj["metadata"]["uid"]
        ]

    def close(self):
        for operator in self.operators:
            operator.stop()
            if self._show_logs:
                operator.show()
        for relay in self.relays:
            relay.close()
        for operator in self.operators:
            assert "Traceback" not in operator.log_text

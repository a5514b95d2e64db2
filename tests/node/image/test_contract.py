"""The image keeps the contract on which existing operators' Dockerfiles and Deployments rely."""

import json

from support.waiting import eventually

INSPECT = """
import glob, importlib.metadata, importlib.util, json, os, pwd, shutil, subprocess, trimtab

def output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()

def has_current_bytecode(source):
    with open(importlib.util.cache_from_source(source), "rb") as compiled:
        return compiled.read(16)[8:] == importlib.util.source_hash(open(source, "rb").read())

packages = os.path.dirname(trimtab.__path__[0])
sources = [
    source
    for folder in ("trimtab", "ansible/executor", "kubernetes/client", "ansible_collections")
    for source in glob.glob(f"{packages}/{folder}/**/*.py", recursive=True)
]
home = os.environ["HOME"]
print(json.dumps({
    "user": [os.getuid(), os.getgid(), pwd.getpwuid(os.getuid()).pw_name],
    "env": [os.environ[name] for name in ("HOME", "USER_NAME", "USER_UID")],
    "cwd": os.getcwd(),
    "group can write": [os.stat(p).st_mode & 0o70 == 0o70 for p in (home, home + "/.ansible/tmp")],
    "tini": output("/tini", "--version").split()[0],
    "command": "run" in output("/usr/local/bin/ansible-operator", "--help"),
    "tools": [bool(shutil.which(name)) for name in ("bash", "curl", "ansible-galaxy", "trimtab")],
    "core": importlib.metadata.version("ansible-core").rpartition(".")[0],
    "absent": [name for name in ("pip", "rattler") if not importlib.util.find_spec(name)],
    "compiled": len(sources) > 100 and all(map(has_current_bytecode, sources)),
    "config": output("ansible-config", "dump", "--only-changed").splitlines(),
    "hosts": open("/etc/ansible/hosts").read(),
    "collection": "router" in output("ansible-doc", "--list", "trimtab.k8s"),
}))
"""


def test_the_image_keeps_the_contract(cluster, namespace, base_image):
    command = ["/usr/local/bin/python3", "-c", INSPECT]
    container = {"name": "inspect", "image": base_image, "command": command}
    spec = {"restartPolicy": "Never", "containers": [container]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "inspect"}, "spec": spec}
    pod = eventually(lambda: cluster.apply(pod, namespace))
    eventually(lambda: cluster.refresh(pod)["status"]["phase"] in ("Succeeded", "Failed"))

    log = cluster.kubectl("logs", "--namespace", namespace, "inspect")
    assert log.startswith("{"), log
    found = json.loads(log)
    assert set(found.pop("config")) >= {
        "DEFAULT_ROLES_PATH(/etc/ansible/ansible.cfg) = ['/opt/ansible/roles']",
        "DEFAULT_MODULE_PATH(/etc/ansible/ansible.cfg) = ['/usr/share/ansible/openshift']",
    }
    assert found == {
        "user": [1001, 0, "ansible"],
        "env": ["/opt/ansible", "ansible", "1001"],
        "cwd": "/opt/ansible",
        "group can write": [True, True],
        "tini": "tini",
        "command": True,
        "tools": [True] * 4,
        "core": "2.18",
        "absent": ["rattler"],
        "compiled": True,
        "hosts": "localhost ansible_connection=local\n",
        "collection": True,
    }

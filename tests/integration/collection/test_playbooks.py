"""The collection as users get it: built, installed with nothing beside it, and run by Ansible."""

import json
import tarfile

import pytest
import yaml

from support.charts import serving, write_chart
from support.cluster import unique
from support.collection import ROOT, run_playbook, run_tool
from support.collection_objects import config_map, crd, manifest, widget, workload, write_files

pytestmark = [pytest.mark.slow, pytest.mark.newest, pytest.mark.xdist_group("installed-collection")]

MODULES = [
    "event",
    "info",
    "metric",
    "operator",
    "requeue_after",
    "resources",
    "rollout",
    "status",
]


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    run_tool("ansible-galaxy", "collection", "build", ROOT, directory=folder)
    return next(folder.glob("trimtab-k8s-*.tar.gz"))


@pytest.fixture(scope="module")
def installed(tarball):
    """The environment in which Ansible sees the installed tarball and no other collection."""
    folder = tarball.parent
    env = {
        "ANSIBLE_COLLECTIONS_PATH": str(folder / "collections"),
        "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH": "false",
    }
    run_tool(
        "ansible-galaxy", "collection", "install", "--offline", tarball, directory=folder, env=env
    )
    return env


def test_the_tarball_holds_only_the_collection(tarball):
    with tarfile.open(tarball) as archive:
        names = archive.getnames()
    folders = {"docs", "meta", "playbooks", "plugins", "roles"}
    files = {
        "CHANGELOG.md",
        "FILES.json",
        "LICENSE",
        "MANIFEST.json",
        "README.md",
        "requirements.txt",
    }
    assert folders <= {name.split("/")[0] for name in names} <= folders | files
    assert not [name for name in names if "__pycache__" in name]


def migrated_database(cluster):
    definition = crd("example.com")
    definition["metadata"]["name"] = "databases.example.com"
    definition["spec"]["names"] = {"kind": "Database", "plural": "databases"}
    cluster.apply(definition)
    cluster.apply(manifest("v1", "Namespace", "shop"))
    database = cluster.apply(manifest("example.com/v1", "Database", "orders", "shop"))
    conditions = [{"type": "Migrated", "status": "True"}]
    cluster.patch(database, {"status": {"conditions": conditions}}, subresource="status")


def test_the_documented_examples_work(cluster, namespace, group, installed, helm, tmp_path):
    def examples(*arguments):
        shown = run_tool("ansible-doc", "--json", *arguments, directory=tmp_path, env=installed)
        documents = json.loads(shown.stdout[shown.stdout.index("{") :])  # after any warning
        return {name[12:]: yaml.safe_load(each["examples"]) for name, each in documents.items()}

    tasks = examples(*(f"trimtab.k8s.{name}" for name in MODULES))
    tasks |= examples("--type", "filter", "trimtab.k8s.diff")
    idle = {"replicas": 0}
    service = manifest("v1", "Service", "storefront", spec={"ports": [{"port": 80}]})
    project = {"namespace": "widget-system", "resources": ["all.yml"]}
    files = {
        "manifests/all.yml": [workload("storefront", spec=idle), service],
        "widget-operator/config/default/kustomization.yaml": [project],
        "widget-operator/config/default/all.yml": [
            manifest("v1", "Namespace", "widget-system"),
            workload("manager", spec=idle, image="controller:latest"),
        ],
    }
    write_files(tmp_path, files)
    cluster.apply(crd(group))
    thing = cluster.apply(widget(group, "thing", namespace))
    resource = {"apiVersion": thing["apiVersion"], "kind": "Widget", **thing["metadata"]}
    *deploying, deleting = tasks.pop("resources")
    others = [task for each in tasks.values() for task in each]
    env = helm.env | installed | {"TRIMTAB_RESOURCE": json.dumps(resource)}
    migrated_database(cluster)

    archive = helm.package(write_chart(tmp_path / "demo", config_map("charted"), version="1.4.0"))
    with serving({"1.4.0": archive}, b"user:word") as address:
        [chart] = [c for task in others if (c := task.get("trimtab.k8s.operator", {}).get("chart"))]
        chart |= {
            "repo": f"http://{address}",
            "name": "demo",
            "username": "user",
            "password": "word",
        }
        done = run_playbook(
            [*deploying, *others, deleting], directory=tmp_path, cluster=cluster, env=env
        )

    assert '"path": "/spec/replicas"' in done.stdout
    assert "DEPRECATION" not in done.stdout
    assert cluster.get("v1", "ConfigMap", "settings", "shop")["data"] == {"mode": "fast"}
    assert cluster.get("v1", "Service", "storefront", "shop") is None
    assert cluster.get("v1", "Namespace", "widget-system") is None
    assert cluster.refresh(thing)["status"]["url"] == "https://shop.example.com"


def test_the_operators_playbook_stops_at_a_failure(cluster, installed, tmp_path):
    namespace = unique("operators")
    text = "{{ lookup('pipe', 'false') }}"
    files = {
        "a/all.yml": [
            manifest("v1", "Namespace", namespace),
            config_map("a", namespace, text=text),
        ],
        "b/all.yml": [config_map("b", namespace) | {text: 1}],
        "c/all.yml": [config_map("c", namespace)],
        "list.yml": [{"operator_instances": [{"name": name, "src": name} for name in "abc"]}],
    }
    write_files(tmp_path, files)
    done = run_playbook(
        *("trimtab.k8s.operators", "--diff", "-e", "@list.yml", "-e", "operator_wait=false"),
        directory=tmp_path,
        cluster=cluster,
        env=installed,
        check=False,
    )
    assert done.returncode == 2
    assert f"{tmp_path}/b/all.yml, document 1" in done.stdout, done.stdout
    assert "+  name: a" in done.stdout
    assert cluster.get("v1", "ConfigMap", "a", namespace)["data"] == {"text": text}
    assert cluster.get("v1", "ConfigMap", "c", namespace) is None


def test_the_summary(cluster, namespace, installed, tmp_path):
    cluster.apply(config_map("old", namespace, mode="slow"), manager="trimtab")
    cluster.apply(config_map("same", namespace))
    maps = [config_map("old", mode="fast"), config_map("new"), config_map("same")]
    apply = {"trimtab.k8s.resources": {"namespace": namespace, "definition": "{{ item }}"}}
    absent = {"name": "absent", "namespace": namespace, "grace": 0}
    tasks = [
        {"name": "Rehearse", **apply, "loop": [config_map("never")], "check_mode": True},
        {"name": "Apply", **apply, "loop": [maps]},
        {"name": "Shrug", "fail": {"msg": "{{ item }}"}, "loop": ["meh"], "ignore_errors": True},
        {
            "block": [{"name": "Hush", "fail": {"msg": "hunter2"}, "no_log": True}],
            "rescue": [{"debug": {}}],
        },
        {"name": "Wait", "trimtab.k8s.rollout": absent},
    ]
    file = tmp_path / "out/summary.json"
    env = {"ANSIBLE_CALLBACKS_ENABLED": "trimtab.k8s.summary", "TRIMTAB_SUMMARY_JSON": str(file)}

    done = run_playbook(
        tasks, directory=tmp_path, cluster=cluster, env=installed | env, check=False
    )

    text, data = done.stdout.partition("TRIMTAB SUMMARY")[2], json.loads(file.read_text())
    assert "Objects: 1 updated, 1 created, 1 unchanged" in text
    assert f"ConfigMap {namespace}/old: replace /data/mode" in text
    assert "Remedy: Check the kind, name and namespace" in text
    assert [(f["task"], f["handling"]) for f in data["failures"]] == [
        ("Shrug", "ignored"),
        ("Hush", "rescued"),
        ("Wait", "fatal"),
    ]
    assert data["failures"][0]["message"] == "meh"
    assert [each["cause"] for each in data["diagnoses"]] == ["not_found"]
    assert "hunter2" not in text + file.read_text()
    assert "Failure using method" not in done.stdout

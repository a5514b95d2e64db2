"""Sources on the control machine. The module does not look in `files`, so those must be sent."""

import shutil
from contextlib import closing

import pytest

from ansible_collections.trimtab.k8s.plugins.plugin_utils._source_files import files_of
from support.collection import run_playbook
from support.collection_objects import config_map, manifest, write_files
from support.engines import Driver, job_for
from support.waiting import eventually

pytestmark = pytest.mark.core

PROJECT = {
    "project/config/default/kustomization.yaml": [
        {"resources": ["../base"], "configMapGenerator": [{"name": "made", "files": ["k=.conf"]}]}
        | {"generatorOptions": {"disableNameSuffixHash": True}}
    ],
    "project/config/default/.conf": ["text"],
    "project/config/base/kustomization.yaml": [{"resources": ["a.yaml"]}],
    "project/config/base/a.yaml": [config_map("base")],
}
CHART = {
    "chart/Chart.yaml": [{"apiVersion": "v2", "name": "chart", "version": "1.0.0"}],
    "chart/templates/a.tpl": [config_map("{{ .Values.name }}")],
    "values.yaml": [{"name": "charted"}],
}


def test_only_what_a_source_is_made_of_is_sent(tmp_path):
    wanted = PROJECT | {"plain/sub/a.yml": [], "plain/image-references": []}
    private = ["project/vault.yml", "project/config/base/unused.yaml", "plain/key", "plain/.a.yml"]
    write_files(tmp_path, wanted | {name: [] for name in private})
    files = files_of(tmp_path / "project") | files_of(tmp_path / "plain")
    assert {str(path.relative_to(tmp_path)) for path in files if path.is_file()} == set(wanted)


@pytest.mark.slow
def test_paths_are_looked_for_on_the_host_and_then_here(cluster, namespace, tmp_path):
    here = {
        "folder/sub/a b.yaml": [config_map("nested")],
        "either.yaml": [config_map("control")],
        "late.yaml": [config_map("late")],
        "bad.yaml": [manifest("v1", "ConfigMap", "bad", typo=1)],
    }
    write_files(tmp_path / "files", PROJECT | CHART | here)
    write_files(tmp_path, {"either.yaml": [config_map("host")]})

    def task(src, fails_with=None, keywords=None, **options):
        call = {"trimtab.k8s.resources": {"src": src, "namespace": namespace, **options}}
        check = {"register": "r", "failed_when": f"{fails_with!r} not in r.msg | default('')"}
        return call | (check if fails_with else {}) | (keywords or {})

    tasks = [
        task(["project", "folder", "either.yaml"]),
        task("bad.yaml", f"{tmp_path}/files/bad.yaml, document 1"),
        task("folder", "no such file or folder on the host", remote_src=True),
        task("nowhere", "no such file or folder"),
        task("late.yaml", remote_src=False, keywords={"async": 60, "poll": 1}),
    ]
    expected = {"base", "made", "nested", "host", "late"}
    if shutil.which("helm"):
        options = {"name": "a", "namespace": namespace, "values_files": "values.yaml"}
        tasks.append({"trimtab.k8s.operator": {"src": "chart", **options}})
        expected.add("charted")
    done = run_playbook(tasks, "-v", directory=tmp_path, cluster=cluster)
    names = {obj["metadata"]["name"] for obj in cluster.list("v1", "ConfigMap", namespace)}
    assert expected <= names
    assert "control" not in names
    assert "trimtab-shipment" not in done.stdout
    # An async job clears up a few seconds after it has reported.
    eventually(lambda: not list((tmp_path / ".ansible").rglob("*.zip")))


def test_the_warm_engine_sends_a_role_its_files(cluster, namespace, tmp_path):
    options = {"src": "a.yaml", "namespace": namespace, "kubeconfig": str(cluster.kubeconfig)}
    files = {
        "tasks/main.yml": [[{"trimtab.k8s.resources": options}]],
        "files/a.yaml": [config_map("from-role")],
    }
    with closing(Driver("warm", tmp_path / "engine")) as driver:
        run = driver.run(job_for(write_files(tmp_path / "role", files), tmp_path))
    assert cluster.get("v1", "ConfigMap", "from-role", namespace), run.results("runner_on_failed")

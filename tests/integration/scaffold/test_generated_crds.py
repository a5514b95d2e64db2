"""What `trimtab generate` writes, before the real API server."""

import pytest

from support.cluster import unique
from support.scaffold import Scaffold
from trimtab.model.shapes import shape_of_schema
from trimtab.run.snake_case import convert_keys

OPTIONS = """
    size: {type: int, required: true}
    "y": {type: float, default: 1.0}
    mode: {choices: ["on", "off"], default: "on", description: "{{ text }}: #"}
    token: {no_log: true}
    memory: {type: bytes, default: 1G}
    anything: {type: raw, default: [1, a]}
    loose: {type: list}
    labels: {type: dict, default: {camelKey: {deep: 1}}}
    maps: {type: list, elements: dict}
    ports:
      type: list
      elements: dict
      default: [{target_port: 80}]
      options: {target_port: {type: int, required: true}, ipv4_only: {type: bool, default: no}}
"""


def test_the_server_takes_every_type_and_the_role_gets_its_variables(
    cluster, namespace, tmp_path, kustomize
):
    project = Scaffold(tmp_path, group=f"{unique('g')}.example.com")
    project.declare(OPTIONS)
    project.run("generate")
    (crd,) = cluster.apply_file(tmp_path / "config/crd.yaml")
    site = {"apiVersion": f"{project.names.group}/v1", "kind": "Site", "metadata": {"name": "a"}}
    given = {"size": 1, "token": "t", "loose": [{"a": 1}, 2], "maps": [{"someKey": [1]}]}

    stored = cluster.apply(site | {"spec": given}, namespace)["spec"]

    assert convert_keys(stored, shape_of_schema(project.spec)) == given | {
        "y": 1,
        "mode": "on",
        "memory": "1G",
        "anything": [1, "a"],
        "labels": {"camelKey": {"deep": 1}},
        "ports": [{"target_port": 80, "ipv4_only": False}],
    }
    with pytest.raises(Exception, match="spec: Required value"):
        cluster.apply(site | {"metadata": {"name": "b"}}, namespace)
    cluster.delete(crd)

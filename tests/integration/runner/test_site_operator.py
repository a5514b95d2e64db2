"""A whole operator, as a user wrote it for ansible-operator."""

import shutil

import pytest

from support.operator import REPOSITORY, conditions
from support.waiting import eventually

DEPENDENTS = [
    ("v1", "Secret", "blog-session"),
    ("v1", "ServiceAccount", "blog"),
    ("v1", "ConfigMap", "blog"),
    ("v1", "Service", "blog"),
    ("apps/v1", "Deployment", "blog"),
    ("rbac.authorization.k8s.io/v1", "Role", "blog"),
    ("rbac.authorization.k8s.io/v1", "RoleBinding", "blog"),
]


@pytest.mark.core
def test_the_site_operator_converges_stays_quiet_repairs_and_is_collected(cluster, project):
    namespace = project.namespace
    shutil.copytree(REPOSITORY / "examples/site-operator", project.directory, dirs_exist_ok=True)
    cluster.apply_file(project.directory / "crd.yaml")
    operator = project.start(WATCH_NAMESPACE=namespace).wait_ready()

    def dependents():
        return {kind: cluster.get(api, kind, name, namespace) for api, kind, name in DEPENDENTS}

    [site] = cluster.apply_file(project.directory / "sample.yaml", namespace)
    operator.wait_success(site)
    made = dependents()
    owner = {"apiVersion": site["apiVersion"], "kind": "Site", "name": "blog"}
    for each in made.values():
        assert each["metadata"]["ownerReferences"] == [owner | {"uid": site["metadata"]["uid"]}]
    assert made["Deployment"]["spec"]["replicas"] == 2
    assert list(conditions(cluster.refresh(site))) == ["Running", "Successful", "Failure"]

    # The controllers' writes to the Deployment, and a change to managedFields alone, are no cause.
    eventually(lambda: dependents()["Deployment"]["status"].get("conditions"))
    page = {key: made["ConfigMap"][key] for key in ("apiVersion", "kind", "data")}
    shared = cluster.apply(page | {"metadata": {"name": "blog"}}, namespace, manager="bystander")
    assert shared["metadata"]["resourceVersion"] != made["ConfigMap"]["metadata"]["resourceVersion"]

    cluster.patch(made["ConfigMap"], {"data": {"title": "Defaced"}})
    operator.wait_success(site, 2)
    assert dependents()["ConfigMap"]["data"] == {"title": "Hello"}

    cluster.delete(made["Service"])
    operator.wait_success(site, 3)
    assert dependents()["Service"]["metadata"]["uid"] != made["Service"]["metadata"]["uid"]

    cluster.delete(site)
    eventually(lambda: not any(dependents().values()))
    assert operator.causes(site) == [
        [f"created: Site {namespace}/blog (by tests)"],
        [f"dependent changed: ConfigMap {namespace}/blog, data.title (by tests)"],
        [f"dependent deleted: Service {namespace}/blog"],
    ]
    assert not operator.logs(level="error")

"""The API server calls a CRD established a moment before its discovery lists the kind."""

import pytest

from support.charts import hook, write_chart
from support.collection import actions, call_module, succeeds
from support.collection_objects import config_map, crd, widget
from support.gateway import Gateway
from trimtab.system.certificates import issue, new_authority


@pytest.fixture
def late(cluster, namespace, group, tmp_path):
    """Give the options for a server that denies the group so often, once its CRD exists."""
    account = cluster.new_account(namespace)
    cluster.grant(account, [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}])
    authority = new_authority("gateway")
    with Gateway(cluster, issue(authority, "g", hosts=["127.0.0.1"]).server_context()) as gateway:

        def denying(times):
            answers = [(404, {})] * times

            def interfere(seen):
                is_late = seen.path == f"/apis/{group}/v1" and cluster.refresh(crd(group))
                return answers.pop() if is_late and answers else None

            gateway.interfere = interfere
            trusted = authority.write(tmp_path, "ca")[0]
            return {"host": gateway.url, "ca_cert": trusted, "api_key": cluster.token(account)}

        yield denying


def test_a_hook_may_use_the_charts_own_kind(cluster, namespace, group, helm, late, tmp_path):
    seed = hook(widget(group, "seed"), "pre-install")
    chart = write_chart(tmp_path / "demo", config_map("main"), seed, crds=[crd(group)])
    options = {"env": helm.env, "name": "shop", "namespace": namespace, "src": chart}
    assert actions(succeeds("operator", cluster, **options, **late(4)))["Widget/seed"] == "created"


def test_the_next_task_may_use_the_kind(cluster, namespace, group, late):
    access = late(4)
    succeeds("resources", cluster, definition=crd(group), **access)
    result = succeeds("resources", cluster, definition=widget(group, "w", namespace), **access)
    assert actions(result) == {"Widget/w": "created"}


def test_a_kind_that_shows_up_between_two_looks_is_found(cluster, namespace, group, late):
    succeeds("resources", cluster, definition=[crd(group), widget(group, "w", namespace)])
    subject = {"api_version": f"{group}/v1", "kind": "Widget", "namespace": namespace}
    assert len(succeeds("info", cluster, **subject, **late(1))["resources"]) == 1


def test_a_crd_that_is_not_listed_does_not_pass_for_empty(cluster, namespace, group, late):
    succeeds("resources", cluster, definition=[crd(group), widget(group, "w", namespace)])
    call_module("resources", cluster, definition=crd(group), state="absent", **late(1000))
    left = cluster.refresh(crd(group))
    assert left
    assert "deletionTimestamp" not in left["metadata"]

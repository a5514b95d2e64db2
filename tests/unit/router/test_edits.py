"""DeploymentConfig edits on a Deployment."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.trimtab.k8s.plugins.module_utils._router.placement import assess
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.errors import InputError
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.objects import dig
from support.router import ENV_KEY, node, put, set_variable, workload

POD = "spec.template.spec"
ROLLING = "spec.strategy.rollingParams"
A, B, C = ({"key": key} for key in "abc")


def update(key, value, **more):
    return {"action": "update", "key": key, "value": value, **more}


def append(key, value):
    return {"action": "append", "key": key, "value": value}


@pytest.mark.parametrize(
    ("edit", "outcome", "path", "value"),
    [
        (put("spec.minReadySeconds", "5"), "applied", "spec.minReadySeconds", 5),
        (put(f"{POD}.securityContext.fsGroup", 7), "applied", f"{POD}.securityContext.fsGroup", 7),
        (
            put("metadata.annotations.prometheus.io/port", 1936),
            "applied",
            "metadata.annotations",
            {"prometheus.io/port": "1936"},
        ),
        (update("metadata.annotations", {"a": True}), "applied", "metadata.annotations.a", "true"),
        (update("metadata.labels", {"a": "b"}), "applied", "metadata.labels.router", "router"),
        (put("spec.selector.shard", "a"), "translated", "spec.selector.matchLabels.shard", "a"),
        (put("spec.strategy.type", "Rolling"), "translated", "spec.strategy.type", "RollingUpdate"),
        (put("spec.strategy.type", "Recreate"), "applied", "spec.strategy", {"type": "Recreate"}),
        (
            put(f"{ROLLING}.maxSurge", "50%"),
            "translated",
            "spec.strategy.rollingUpdate.maxSurge",
            "50%",
        ),
        (put(f"{ROLLING}.timeoutSeconds", 90), "translated", "spec.progressDeadlineSeconds", 90),
        (
            update("spec.strategy", {"rollingParams": {"maxUnavailable": "2"}}),
            "translated",
            "spec.strategy.rollingUpdate",
            {"maxSurge": 0, "maxUnavailable": 2},
        ),
    ],
)
def test_an_edit_lands_where_a_deployment_has_it(edit, outcome, path, value):
    built = workload(edits=[edit])
    assert dig(built.deployment, *path.split(".")) == value
    assert [each["outcome"] for each in built.edits] == [outcome]


@pytest.mark.parametrize(
    "edit",
    [
        put(f"{ROLLING}.intervalSeconds", 1),
        put(f"{ROLLING}.updatePeriodSeconds", 1),
        put("spec.strategy.activeDeadlineSeconds", 21600),
        append("spec.replicas", 1),
        update("spec.replicas", 3),
        update(f"{POD}.affinity.nodeAffinity", {"a": 1}),
        update(f"{POD}.volumes", A, curr_value=B),
    ],
)
def test_a_dropped_edit_is_reported_and_changes_nothing(edit):
    built = workload(edits=[edit])
    assert built.deployment == workload().deployment
    assert built.edits[0]["message"].startswith(f"dropped {edit['action']} {edit['key']}: ")


@pytest.mark.parametrize(
    ("edit", "result"),
    [
        (append(f"{POD}.tolerations", A), [A, B, A]),
        (update(f"{POD}.tolerations", A), [A, B]),
        (update(f"{POD}.tolerations", C), [A, B, C]),
        (update(f"{POD}.tolerations", C, index="0"), [C, B]),
        (update(f"{POD}.tolerations", C, curr_value=B), [A, C]),
        (put(f"{POD}.tolerations[-1].key", "c"), [A, C]),
    ],
)
def test_lists_are_edited_as_the_old_editor_did(edit, result):
    fill = [append(f"{POD}.tolerations", each) for each in (A, B)]
    assert workload(edits=[*fill, edit]).pod["tolerations"] == result


def test_a_variable_replaces_its_namesake_as_text():
    edits = [set_variable("STATS_USERNAME", 1), update(ENV_KEY, {"name": "X", "value": True})]
    env = workload(edits=edits).pod["containers"][0]["env"]
    assert [each for each in env if each["name"] in ("STATS_USERNAME", "X")] == [
        {"name": "STATS_USERNAME", "value": "1"},
        {"name": "X", "value": "true"},
    ]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"action": "delete", "key": "spec.paused", "value": 1}, r"edits\[0\].action: 'delete'"),
        ({"action": "put", "key": "spec.paused"}, r"edits\[0\].value: missing"),
        ({**put("spec.paused", 1), "indx": 1}, "indx: unknown field; use index"),
        (put("spec..paused", 1), "is not a path"),
        (put("sepc.paused", 1), "starts with spec or metadata"),
        (put("metadata.name", "other"), "cannot change"),
        (put(f"{ROLLING}.pre", {}), "no hooks"),
        (put("spec.strategy.resources.limits", {}), "no such setting"),
        (put("spec.strategy.type", "Custom"), "no strategy Custom"),
        (append("spec.triggers", {}), "no triggers"),
        (put(f"{ENV_KEY}[7].value", "x"), "order of variables"),
        (append(ENV_KEY, "A=b"), "one variable"),
        (put(f"{POD}.containers[1].image", "x"), "containers has no item 1"),
        (put(f"{POD}.containers.image", "x"), "containers is not a mapping"),
        (update("metadata.labels", "a=b"), "must be one"),
        (put(f"{POD}.containers", []), "without a container"),
        (put("spec.replicas", "many"), "whole number"),
    ],
)
def test_an_edit_that_cannot_work_is_refused(edit, message):
    with pytest.raises(InputError, match=message):
        workload(edits=[edit])


KEYS = [
    *("metadata", "metadata.labels", "spec", "spec.replicas", "spec.selector.matchLabels"),
    *("spec.strategy", "spec.strategy.rollingUpdate", f"{ROLLING}.maxSurge", "spec.template"),
    *(f"{POD}.{name}" for name in ("containers", "containers[0]", "nodeSelector", "tolerations")),
    *(POD, ENV_KEY, f"{ENV_KEY}[-1]", f"{POD}.containers[0].ports", f"{POD}.affinity"),
]
VALUES = st.recursive(
    st.sampled_from([None, True, 0, -1, "", "x", "1"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["name", "value", "containerPort", "spec"]), inner)
    ),
    max_leaves=4,
)
EDITS = st.fixed_dictionaries(
    {
        "action": st.sampled_from(["put", "append", "update"]),
        "key": st.sampled_from(KEYS),
        "value": VALUES,
    }
)


def test_any_edits_give_a_deployment_or_a_clear_refusal():
    unedited, outcomes = workload().deployment, Counter()

    @settings(max_examples=400)
    @given(st.lists(EDITS, min_size=1, max_size=2))
    def attempt(edits):
        try:
            deployment = workload(edits=edits).deployment
        except InputError as error:
            assert all(problem.startswith("edits") for problem in error.problems)
            outcomes["refused"] += 1
        else:
            assert deployment["metadata"]["name"] == "router"
            assert dig(deployment, *POD.split("."), "containers")
            assess(deployment, [node("a")], [])
            outcomes["changed" if deployment != unedited else "unchanged"] += 1

    attempt()
    assert min(outcomes["changed"], outcomes["refused"]) >= 40, outcomes

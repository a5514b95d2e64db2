"""What a plan says of a run's writes: restarts, masking, and when a task counts as waiting."""

import json
from copy import deepcopy

import pytest

from support.operator import config_map, deployment
from trimtab.run.masking import Masker
from trimtab.run.planning.discretion import learn_from, masked_pair
from trimtab.run.planning.restarts import restart_of
from trimtab.run.planning.waiting import Waiting

ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}
PARTITION = {"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 2}}}


def workload(image="old", uid="1", status=None, **spec):
    obj = deployment("web", replicas=2)
    obj["spec"]["template"]["spec"]["containers"][0]["image"] = image
    obj["metadata"]["uid"] = uid
    return obj | {"spec": obj["spec"] | spec, "status": status or {}}


@pytest.mark.parametrize(
    ("kind", "states", "happens"),
    [
        *(
            (kind, [workload(), workload("new")], True)
            for kind in ("Deployment", "StatefulSet", "DaemonSet")
        ),
        ("ReplicaSet", [workload(), workload("new")], None),
        ("Deployment", [None, workload()], None),
        ("Deployment", [workload(), None], None),
        ("Deployment", [workload(), workload(replicas=5)], None),
        ("Deployment", [workload(replicas=0), workload("new", replicas=0)], None),
        ("Deployment", [workload(), workload("new"), workload()], True),
        ("Deployment", [workload(), workload(replicas=0), workload()], True),
        ("Deployment", [workload(), None, workload(uid="2")], True),
        ("Deployment", [workload(paused=True), workload("new", paused=True)], False),
        ("Deployment", [workload(), workload("new", paused=True), workload("new")], True),
        ("Deployment", [workload(paused=True, status={"replicas": 2}), workload()], True),
        (
            "Deployment",
            [workload(paused=True, status={"replicas": 2, "updatedReplicas": 2}), workload()],
            None,
        ),
        ("DaemonSet", [workload(**ON_DELETE), workload("new", **ON_DELETE)], False),
        ("StatefulSet", [workload(), workload("new", **ON_DELETE)], False),
        ("StatefulSet", [workload(), workload("new", **PARTITION)], False),
        ("StatefulSet", [workload(replicas=3), workload("new", replicas=3, **PARTITION)], True),
    ],
)
def test_restarts(kind, states, happens):
    restart = restart_of(f"{kind}.apps", states)
    assert (restart and restart.happens) is happens


def shown(before, after, *secrets):
    mask = Masker()
    for value in secrets:
        mask.hide(value)
    for obj in filter(None, (before, after)):
        learn_from(obj, mask)
    return masked_pair(before, after, mask)


def test_a_password_that_no_secret_holds_any_more_is_masked_by_its_place():
    before = config_map("app", {"app.ini": "a = 1\nlogin = Form3r-one;\nb = 2"})
    after = config_map("app", {"app.ini": "a = 1\nlogin = Curr3nt-one;\nb = 2"})
    old, new = shown(before, after, "Curr3nt-one")
    assert old["data"]["app.ini"] == "a = 1\nlogin = ******** (before);\nb = 2"
    assert new["data"]["app.ini"] == "a = 1\nlogin = ******** (after);\nb = 2"


def test_a_variable_of_a_pod_keeps_its_counterpart_when_others_move():
    before = workload()
    after = deepcopy(before)
    for obj, env in (
        (before, {"DB": "Form3r-one", "API_TOKEN": "g0ne-for-good"}),
        (after, {"FIRST": "plain", "DB": "Curr3nt-one"}),
    ):
        variables = [{"name": name, "value": value} for name, value in env.items()]
        obj["spec"]["template"]["spec"]["containers"][0]["env"] = variables
    text = json.dumps(shown(before, after, "Curr3nt-one"))
    assert not [each for each in ("Form3r", "Curr3nt", "g0ne") if each in text]
    assert all(each in text for each in ("(before)", "(after)", "plain"))


def test_a_secret_shows_which_keys_change_and_nothing_of_its_bookkeeping():
    metadata = {
        "name": "login",
        "managedFields": [{"manager": "someone"}],
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "YQ=="},
    }
    before = {"kind": "Secret", "metadata": metadata, "data": {"same": "YQ==", "pin": "MQ=="}}
    old, new = shown(before, before | {"data": {"same": "YQ==", "pin": "Mg=="}})
    assert old["metadata"] == new["metadata"] == {"name": "login"}
    assert old["data"] == {"same": "***", "pin": "*** (before)"}
    assert new["data"] == {"same": "***", "pin": "*** (after)"}


def test_a_secret_in_a_key_is_masked():
    _, new = shown(None, config_map("tokens", {"Curr3nt-one": "admin"}), "Curr3nt-one")
    assert new["data"] == {"********": "admin"}


def test_only_a_task_that_polls_or_watches_is_waiting():
    waiting = Waiting()
    waiting.begin(0)
    waiting.asked("get", 1, lasts=False)
    waiting.asked("get", 1.1, lasts=False)
    assert waiting.seconds(100) == 0
    waiting.asked("get", 6, lasts=False)
    assert waiting.seconds(11) == 10
    waiting.asked("something new", 12, lasts=False)
    assert waiting.seconds(13) == 1
    waiting.begin(14)
    assert waiting.seconds(100) == 0
    waiting.asked("watch", 15, lasts=True)
    assert waiting.seconds(20) == 5


def test_the_name_of_an_entry_is_no_secret():
    mask = Masker()
    mask.hide_variables({"secrets": {"login": {"secret_name": "signing", "secret_key": "key"}}})
    mask.hide_variables({"secret_key": "hunter"})
    assert mask("signing-key hunter") == "signing-key ********"

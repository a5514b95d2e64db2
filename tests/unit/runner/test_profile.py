from datetime import UTC, datetime

import pytest

from trimtab.model.footprint import Right
from trimtab.run.profile import Profile

GET = Right("get", "apps", "deployments", "web")


def start(name, at, line=3):
    data = {"task": name, "task_path": f"/opt/roles/site/tasks/main.yml:{line}"}
    created = datetime.fromtimestamp(at, UTC).isoformat()
    return {"event": "playbook_on_task_start", "created": created, "event_data": data}


def test_a_call_belongs_to_its_task_though_events_come_late():
    profile = Profile(100)
    profile.called(None, 101.5, 101.75)
    profile.called(GET, 103.5, 104)
    profile.called(GET, 104, 106)
    for event in (start("One", 101), start("Two", 103, 9), start("One", 107)):
        profile.observe(event, 108)
    found = profile.close(108.5, str)
    assert [(t["task"], t["count"], t["seconds"], t["calls"]) for t in found["tasks"]] == [
        ("Two", 1, 4, 2),
        ("One", 2, 3.5, 1),
        ("(before the first task)", 1, 1, 0),
    ]
    assert found["tasks"][0]["line"] == 9 and found["tasks"][0]["callSeconds"] == 2.5
    assert found["calls"][0] == {
        "verb": "get",
        "group": "apps",
        "resource": "deployments",
        "count": 2,
        "seconds": 2.5,
        "longest": 2,
    }


def test_it_is_bounded_and_still_adds_up():
    profile = Profile(0)
    for second in range(3000):
        profile.observe(start(f"Task {second}", second), second)
        profile.called(GET._replace(resource=str(second)), second + 0.25, second + 0.5)
    found = profile.close(3000, str)
    assert len(found["tasks"]) == len(found["calls"]) == 51
    assert sum(each["seconds"] for each in found["tasks"]) == pytest.approx(3000)
    assert sum(each["calls"] for each in found["tasks"]) == 3000
    assert sum(each["count"] for each in found["calls"]) == 3000


def test_a_name_is_masked_before_it_is_cut():
    profile = Profile(0)
    profile.observe(start("x" * 195 + "hunter2-hunter2", 0), 0)
    profile.called(GET._replace(resource="hunter2-hunter2"), 0, 1)
    assert "hunt" not in str(profile.close(1, lambda text: text.replace("hunter2-hunter2", "*")))

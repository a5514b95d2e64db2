import pytest
from prometheus_client import CollectorRegistry, Gauge

from trimtab.observe.role_metrics import RoleMetrics


@pytest.fixture
def registry():
    return CollectorRegistry()


@pytest.fixture
def record(registry):
    metrics = RoleMetrics(registry, live_tokens=())
    return lambda name="m", **kinds: metrics.record({"name": name, "description": "d", **kinds})


def test_a_gauge_can_be_set_to_zero(record, registry):
    unset = dict.fromkeys(("increment", "decrement", "add", "subtract", "set"))
    for operation, value in (({}, 0), ({"add": 5}, 5), ({"decrement": True}, 4), ({"set": 0}, 0)):
        record(gauge=unset | {"set_to_current_time": False} | operation, counter=None)
        assert registry.get_sample_value("m") == value


def test_a_counter_keeps_its_exact_name_and_takes_the_first_operation(record, registry):
    for name in ("sites", "sites_made_total"):
        record(name, counter={"increment": True, "add": 7})
        record(name, counter={"increment": False, "add": 2.5})
        assert registry.get_sample_value(name) == 3.5


@pytest.mark.parametrize("kind", ["histogram", "summary"])
def test_observations(record, registry, kind):
    record(**{kind: {"observe": 2}})
    assert [registry.get_sample_value(f"m_{part}") for part in ("count", "sum")] == [1, 2]


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        ({"name": "no spaces", "gauge": {}}, "needs a name"),
        ({}, "exactly one"),
        ({"gauge": {}, "counter": {}}, "exactly one"),
        ({"counter": {"add": -1}}, "cannot go down"),
        ({"gauge": {"set": "five"}}, "needs a number"),
        ({"name": "known", "gauge": {}}, "is a counter"),
        ({"name": "built_in", "gauge": {}}, "Duplicated"),
    ],
)
def test_bad_reports_are_refused(record, registry, report, cause):
    Gauge("built_in", "d", registry=registry)
    record("known", counter={})
    with pytest.raises(ValueError, match=cause):
        record(**report)

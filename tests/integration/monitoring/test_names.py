"""Every metric and label in the dashboard, the alerts and the docs exists on a running runner."""

import json
import re
from collections import defaultdict

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from support.operator import REPOSITORY
from support.waiting import eventually

ALERTS = [
    rule
    for group in yaml.safe_load((REPOSITORY / "monitoring/alerts.yaml").read_text())["groups"]
    for rule in group["rules"]
]
DASHBOARD = json.loads((REPOSITORY / "monitoring/dashboard.json").read_text())
DOCS = (REPOSITORY / "docs/metrics.md").read_text()

# Each query, with the text in which its result's labels are used.
QUERIES = [
    *((rule["expr"], " ".join(rule["annotations"].values())) for rule in ALERTS),
    *(
        (target["expr"], target.get("legendFormat", ""))
        for panel in DASHBOARD["panels"]
        for target in panel.get("targets", ())
    ),
    *(
        re.sub(r"label_values\((.*), (\w+)\)", r"\1\n{{\2}}", each["query"]).split("\n")
        for each in DASHBOARD["templating"]["list"]
        if each["type"] == "query"
    ),
]

FROM_PROMETHEUS = {"namespace", "job", "instance"}
GROUPING = re.compile(r"\b(?:by|on|without|ignoring) \(([^)]*)\)")
SELECTOR = re.compile(r"\b([a-zA-Z_]\w*)\b(?! *\()(?:\{([^}]*)\})?")
OPERATORS = {"and", "or", "unless", "sum", "max", "count", "group"}

pytestmark = pytest.mark.xdist_group("monitoring")


@pytest.fixture(scope="module")
def families(module_project):
    project = module_project
    project.watch("- ansible.builtin.debug: {msg: hello}")
    operator = project.start(
        "--leader-elect",
        "--leader-election-id=monitoring",
        f"--leader-election-namespace={project.namespace}",
    )
    operator.wait_success(project.create())
    eventually(lambda: operator.metric("workqueue_work_duration_seconds_count"))
    return list(text_string_to_metric_families(operator.metrics()))


def exposed_name(family):
    return f"{family.name}_total" if family.type == "counter" else family.name


@pytest.fixture(scope="module")
def series(families):
    """The values of each label of each series. A counter that has not counted yet has none."""
    found = {exposed_name(f): defaultdict(set) for f in families if f.type != "histogram"}
    for sample in (sample for family in families for sample in family.samples):
        labels = found.setdefault(sample.name, defaultdict(set))
        for label, value in sample.labels.items():
            labels[label].add(value)
    return found


def unknown_names(query, text, series):
    bare = re.sub(r"\[[^\]]*\]", "", GROUPING.sub("", query))
    selectors = [each for each in SELECTOR.findall(bare) if each[0] not in OPERATORS]
    assert selectors, query
    available = set(FROM_PROMETHEUS)
    for metric, matchers in selectors:
        if metric not in series:
            yield metric
            continue
        available |= set(series[metric])
        for label, sign, value in re.findall(r'(\w+)(=~|!~|!=|=)"([^"]*)"', matchers):
            if label in FROM_PROMETHEUS:
                continue
            if label not in series[metric] or (sign == "=" and value not in series[metric][label]):
                yield f"{metric}{{{label}}}"
    used = re.findall(r"\w+", " ".join(GROUPING.findall(query)))
    used += re.findall(r"(?:\{\{|\$labels\.)(\w+)", text)
    yield from (label for label in used if label not in available)


def test_queries_name_only_what_exists(series):
    unknown = {query: [*unknown_names(query, text, series)] for query, text in QUERIES}
    assert {query: names for query, names in unknown.items() if names} == {}


@pytest.mark.parametrize(
    ("query", "text", "unknown"),
    [
        ("sum(rate(workqueue_add_total[5m]))", "", "workqueue_add_total"),
        ('workqueue_depth{priority="high"}', "", "workqueue_depth{priority}"),
        ('workqueue_depth{kind=~".*"}', "", "workqueue_depth{kind}"),
        ("sum by (reason) (workqueue_depth)", "", "reason"),
        ("workqueue_depth", "{{ $labels.pod }}", "pod"),
    ],
)
def test_a_wrong_name_would_be_noticed(series, query, text, unknown):
    assert [*unknown_names(query, text, series)] == [unknown]


def test_the_docs_list_every_metric_and_alert(families):
    rows = re.findall(r"(?m)^\| `(\w+)` \| (counter|gauge|histogram) \|([^|]*)\|", DOCS)
    documented = {
        name: (type_, set(re.findall(r"`(\w+)`", labels))) for name, type_, labels in rows
    }
    own = {exposed_name(f): f for f in families if not f.name.startswith("process_")}
    assert set(documented) == set(own)
    for name, family in own.items():
        assert documented[name][0] == family.type, name
        for sample in family.samples:
            assert documented[name][1] == set(sample.labels) - {"le"}, name
    assert re.findall(r"(?m)^\| `(Trimtab\w+)`", DOCS) == [rule["alert"] for rule in ALERTS]

import codecs
import textwrap

import pytest

from trimtab import Settings, TrimtabError
from trimtab.config.watches_file import load_watches
from trimtab.engine import Playbook, Role
from trimtab.model.objects import GVK

HEAD = "- group: bars.example.com\n  version: v1\n  kind: Site\n"
PLAIN = HEAD + "  role: site\n  manageStatus: false\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "roles/site").mkdir(parents=True)
    (tmp_path / "play.yml").touch()

    def load(text, environment=(), **settings):
        content = text if isinstance(text, bytes) else textwrap.dedent(text).encode()
        (tmp_path / "watches.yaml").write_bytes(content)
        return load_watches(Settings(environment=dict(environment), **settings))

    return load


def test_defaults(load, tmp_path):
    [watch] = load(HEAD + "  role: site").watches
    assert watch.gvk == GVK("bars.example.com", "v1", "Site")
    assert watch.content == Role(tmp_path / "roles/site")
    assert (watch.reconcile_period, watch.run_timeout) == (36000, 0)
    assert (watch.workers, watch.verbosity, watch.max_runner_artifacts) == (None, 2, 20)
    assert {name for name, value in vars(watch).items() if value is True} == {
        "manage_status",
        "mark_unsafe",
        "snake_case_parameters",
        "watch_dependent_resources",
    }


def test_every_key(load, tmp_path):
    loaded = load("""
        - version: v1
          kind: Secret
          playbook: play.yml
          role: loses-to-the-playbook
          vars: {Keep_Me: "{{ 1 }}", day: 2026-01-02, at: 12:30, 80: on, y: [n, 1e3, 08]}
          reconcilePeriod: 1h30m
          runTimeout: 90s
          maxRunnerArtifacts: 3
          manageStatus: no
          markUnsafe: False
          snakeCaseParameters: off
          watchDependentResources: false
          watchClusterScopedResources: yes
          watchAnnotationsChanges: true
          watchReadResources: true
          standardConditions: true
          triggerOnOwnWrites: true
          skipUnchanged: true
          selector:
            matchLabels: {tier: 1, live: true}
            matchExpressions: [{key: team, operator: Exists, values: []}]
          blacklist: [{group: "", version: v1, kind: ConfigMap}]
          finalizer: {name: example.com/cleanup, role: site, vars: {state: absent}}
    """)
    [watch] = loaded.watches
    assert loaded.warnings == ()
    assert watch.content == Playbook(tmp_path / "play.yml")
    assert watch.vars == {
        "Keep_Me": "{{ 1 }}",
        "day": "2026-01-02",
        "at": "12:30",
        "80": True,
        "y": [False, 1000, 8],
    }
    assert (watch.reconcile_period, watch.run_timeout, watch.max_runner_artifacts) == (5400, 90, 3)
    assert str(watch.selector) == "tier in (1),live in (true),team"
    assert watch.blacklist == {GVK("", "v1", "ConfigMap")}
    assert watch.finalizer.content == Role(tmp_path / "roles/site")
    assert {name for name, value in vars(watch).items() if value is False} == {
        "manage_status",
        "mark_unsafe",
        "snake_case_parameters",
        "watch_dependent_resources",
    }


@pytest.mark.parametrize(
    "text",
    [
        codecs.BOM_UTF8 + PLAIN.encode(),
        PLAIN.encode("utf-16"),
        PLAIN.replace("\n", "\r\n").encode(),
        f"---\n# caf\u00e9 costs $5\n{PLAIN}# +kubebuilder:scaffold:watch\n---\n",
        PLAIN.replace("false", "False"),
        PLAIN.replace("false", "no"),
        PLAIN.replace("manageStatus", "MANAGESTATUS").replace("kind", "Kind"),
        PLAIN + "  vars:\n  finalizer:\n  reconcilePeriod: 0s\n  maxRunnerArtifacts: 0\n",
        HEAD + "  <<: &shared {role: site, manageStatus: true}\n  manageStatus: false\n",
    ],
)
def test_the_way_a_file_was_saved_changes_nothing(load, text):
    assert load(text) == load(PLAIN)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "watches.yaml:1: expected a list of watches"),
        ("kind: Site", "watches.yaml:1: expected a list of watches"),
        ("- site", "watches.yaml:1: found 'site'. Write a mapping"),
        (HEAD, "watches.yaml:1: Site has nothing to run. Add `role` or `playbook`."),
        ("- verison: v1\n  kind: A", "watches.yaml:1: verison: unknown. Did you mean version?"),
        ("- version: apps/v1\n  kind: A", ":1: version: 'apps/v1' cannot hold a space or a slash"),
        (HEAD + "  role: nope", "watches.yaml:4: role: there is no role 'nope'. Looked for"),
        (HEAD + "  playbook: nope.yml", "watches.yaml:4: playbook: there is no file"),
        (HEAD + "\trole: site", "watches.yaml:4: not valid YAML"),
        (PLAIN + PLAIN, "watches.yaml:8: kind: Site (bars.example.com/v1) is watched twice"),
        (
            PLAIN + "  reconcilePeriod: 60",
            ":6: reconcilePeriod: '60' is not a duration. Give units",
        ),
        (PLAIN + "  markUnsafe: maybe", ":6: markUnsafe: found 'maybe'. Write true or false."),
        (PLAIN + "  vars: &v {a: *v}", "watches.yaml:6: vars: Circular reference"),
        (PLAIN + "  finalizer:\n    role: site", "watches.yaml:6: finalizer.name: missing"),
        (PLAIN + "  finalizer:\n    name: a/b", ":6: finalizer: a deletion would run like any"),
        (
            PLAIN + "  finalizer:\n    name: a/b\n    vars: {a: 1}\n    role: nope",
            "watches.yaml:9: finalizer.role: there is no role 'nope'",
        ),
        (
            PLAIN + "  selector:\n    matchExpressions:\n      - {key: a, operator: In}",
            ":8: selector.matchExpressions: the operator In needs at least one value",
        ),
        (PLAIN + "  selector: {matchLabels: {a: 'b,c'}}", ":6: selector: 'b,c' is not a label"),
        (PLAIN.encode() + b"# caf\xe9", "watches.yaml:6: this is not UTF-8"),
    ],
)
def test_a_mistake_is_named_with_file_line_key_and_remedy(load, text, expected):
    with pytest.raises(TrimtabError) as refusal:
        load(text)
    assert expected in str(refusal.value)


NEAR_MISSES = """
    reconcilPeriod=reconcilePeriod reconcile_period=reconcilePeriod RECONCILE-PERIOD=reconcilePeriod
    reconciliationPeriod=reconcilePeriod managedStatus=manageStatus markUnsave=markUnsafe
    selectors=selector selctor=selector labelSelector=selector finalizers=finalizer
    finaliser=finalizer var=vars vras=vars extra_vars=vars roles=role rolePath=role knid=kind
    playbooks=playbook apiVersion=version black_list=blacklist blocklist=blacklist
    watchDependents=watchDependentResources watchDependantResource=watchDependentResources
    watchAnnotationChanges=watchAnnotationsChanges snakeCase=snakeCaseParameters
    snakeCaseParams=snakeCaseParameters watchClusterResources=watchClusterScopedResources
    maxArtifacts=maxRunnerArtifacts
"""


@pytest.mark.parametrize("pair", NEAR_MISSES.split())
def test_a_near_miss_is_an_error(load, pair):
    written, meant = pair.split("=")
    with pytest.raises(TrimtabError) as refusal:
        load(f"{PLAIN}  {written}: x")
    assert str(refusal.value) == f"watches.yaml:6: {written}: unknown. Did you mean {meant}?"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "selector: {matchLabel: {a: b}}",
            "selector.matchLabel: unknown. Did you mean matchLabels?",
        ),
        ("selector: {tier: web}", "selector.tier: unknown. The keys here are matchLabels, match"),
        ("Selector: {tier: }", "Selector.tier: unknown. The keys here are"),
        ("selector: {key: a}", "key belongs in an item of selector.matchExpressions"),
        ("selector: {matchExpressions: [{key: a, operator: In, value: b}]}", "mean values?"),
        ("selector: {matchExpressions: [{key: a, operator: Exists, not: 1}]}", ".not: unknown."),
        ("finalizer: {name: a/b, role: site, state: absent}", "finalizer.state: unknown. The"),
        ("finalizer: {name: a/b, role: site, runTimeout: 1s}", "runTimeout belongs in the watch"),
        ("matchLabels: {a: b}", "matchLabels: unknown here. matchLabels belongs under selector."),
        ("match_expression: []", "matchExpressions belongs under selector."),
        ("selector:\n  matchLabels:", ":7: matchLabels: unknown here."),
        ("blacklist: [{version: v1, kinds: Pod}]", "blacklist.kinds: unknown. Did you mean kind?"),
        ("blacklist: [{apiVersion: v1, kind: Pod}]", "Did you mean version?"),
        ("blacklist: [{version: v1, kind: Pod, selector: {}}]", "selector belongs in the watch"),
    ],
)
def test_a_key_out_of_place_is_an_error(load, line, expected):
    with pytest.raises(TrimtabError) as refusal:
        load(f"{PLAIN}  {line}")
    assert expected in str(refusal.value)


@pytest.mark.parametrize(
    "key", ["description", "name", "owner", "notes", "x-defaults", "chart", "maxWorkers", "url"]
)
def test_any_other_unknown_key_is_a_warning(load, key):
    loaded = load(f"{PLAIN}  {key}: x")
    assert loaded.watches == load(PLAIN).watches
    [warning] = loaded.warnings
    assert warning.startswith(f"watches.yaml:6: {key}: unknown, and ignored. The nearest known")


def test_labels_and_variables_may_have_any_name(load):
    text = "  selector: {MATCHLABELS: {roles: a}}\n  vars: {kinds: 1, matchLabel: 2}"
    assert load(PLAIN + text).warnings == ()


def test_variables_are_replaced_and_other_dollars_stay(load):
    [watch] = load(PLAIN + "  vars: {a: '$A ${A} $word ${B} $$ 5$'}", {"A": "x"}).watches
    assert watch.vars == {"a": "x x $word ${B} $$ 5$"}


@pytest.mark.parametrize(
    ("environment", "workers", "verbosity"),
    [
        ({"MAX_CONCURRENT_RECONCILES_SITE_BARS_EXAMPLE_COM": "5"}, 5, 2),
        ({"WORKER_SITE_BARS_EXAMPLE_COM": "6"}, 6, 2),
        ({"MAX_CONCURRENT_RECONCILES_SITE_BARS_EXAMPLE_COM": "0"}, 3, 2),
        ({"ANSIBLE_VERBOSITY_SITE_BARS_EXAMPLE_COM": "0"}, 3, 0),
        ({"ANSIBLE_VERBOSITY_SITE_BARS_EXAMPLE_COM": "8"}, 3, 2),
    ],
)
def test_per_kind_variables_beat_flags_when_valid(load, environment, workers, verbosity):
    [watch] = load(PLAIN, environment, max_concurrent_reconciles=3).watches
    assert (watch.workers, watch.verbosity) == (workers, verbosity)


@pytest.mark.parametrize(
    ("role", "variable", "found"),
    [
        ("a.b.c", "ANSIBLE_COLLECTIONS_PATH", "far/ansible_collections/a/b/roles/c"),
        ("site", "ANSIBLE_ROLES_PATH", "far/site"),
        ("site", "ANSIBLE_ROLES_PATH", "far/roles/site"),
        ("roles/site", "UNUSED", "roles/site"),
    ],
)
def test_where_roles_are_found(load, tmp_path, role, variable, found):
    (tmp_path / found).mkdir(parents=True, exist_ok=True)
    [watch] = load(f"{HEAD}  role: {role}", {variable: f"/nowhere:{tmp_path}/far"}).watches
    assert watch.content == Role(tmp_path / found)

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from trimtab.errors import TrimtabError
from trimtab.model.rights import Permission, Scope, Sort, Use, lacks_in, permissions_in
from trimtab.model.rights_file import OWN_RULES, RightsFile
from trimtab.model.versions import rank
from trimtab.observe.rights import add_to


def use(verb="get", resource="configmaps", task="Read", scope=Scope.RESOURCE, namespace="shop"):
    return Use(Permission(verb, "", resource), Sort.TASK, task, scope, namespace)


LEAD = Use(Permission("update", "coordination.k8s.io", "leases"), Sort.RUNNER, "to lead", Scope.OWN)
ODD = [
    "",
    "on",
    "*",
    "a: b",
    "x\n  - verbs: ['*']",
    "\u2028#",
    "\x85",
    "\ud800",
    '", cluster-wide',
    "é",
]
USES = st.builds(
    Use,
    st.builds(
        Permission,
        st.sampled_from(["get", "create", "*"]),
        st.sampled_from(["", "apps"]),
        st.sampled_from(["pods", "*", "on", "1e3", "a\n]\U00018cd6"]),
        st.just(""),
        st.just(""),
    ),
    st.sampled_from([Sort.TASK, Sort.GRANT]),
    st.sampled_from(ODD),
    st.sampled_from([Scope.RESOURCE, Scope.CLUSTER]),
    st.sampled_from(["", "shop", "team", "a)\nb"]),
)


def added(text, *uses):
    return RightsFile.parse(text).text_with(uses)


def granted(text):
    return {each for rule in yaml.safe_load(text)["rules"] for each in permissions_in(rule)}


@settings(max_examples=30)
@given(st.lists(USES, min_size=1, max_size=5), st.integers(0, 4))
def test_names_stay_text_and_the_order_of_runs_does_not_show(uses, cut):
    text = added("", LEAD, *uses)
    assert granted(text) == {each.permission for each in (LEAD, *uses)}
    assert added(added("", LEAD, *uses[cut:]), *uses[:cut]) == text == added(text)


def test_a_rule_has_its_tasks_and_namespaces_above_it():
    text = added(
        "", use(), use("patch"), use(namespace="team"), use(task="Copy", scope=Scope.OTHER)
    )
    assert "only the branches that ran" in text
    assert text.endswith(
        '  # get: task "Copy", in another namespace (shop)\n'
        '  # get, patch: task "Read", in the resource\'s namespace (shop, team)\n'
        '  - apiGroups: [""]\n    resources: [configmaps]\n    verbs: [get, patch]\n'
    )


def test_a_large_fleet_does_not_swell_the_file():
    text = added("", *(use(task=f"Read {n % 50}", namespace=f"n{n}") for n in range(2000)))
    assert len(text) < 1500 and ", ...)" in text and added(text) == text


def test_only_what_nothing_else_needs_is_the_own_namespaces():
    def own(*uses):
        content = yaml.safe_load(added("", *uses))
        rules = json.loads(content["metadata"]["annotations"][OWN_RULES])
        assert all(content["rules"].count(rule) == 1 for rule in rules)
        return [rule["verbs"] for rule in rules]

    by_role = LEAD._replace(sort=Sort.TASK, scope=Scope.RESOURCE)
    assert own(LEAD, use()) == [["update"]]
    assert own(LEAD, by_role) == []
    assert own(LEAD, by_role._replace(permission=LEAD.permission._replace(verb="get"))) == [
        ["update"]
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("name: recorded-rights", "name: mine  # renamed"),
        ("verbs: [get]\n", "verbs: [get, delete]\n"),
        ("verbs: [get]\n", "verbs: [get]  # needed\n"),
        ("    verbs: [get]\n", "    resourceNames:\n      - one\n    verbs: [get]\n"),
        (
            "rules:\n",
            "rules:\n  # For the rare branch.\n  - {nonResourceURLs: [/x], verbs: [get]}\n",
        ),
        ("  # get: task", "\n  # Reviewed.\n  # get: task"),
        ("verbs: [update]\n", "verbs: [update]\n# The end.\n"),
    ],
)
def test_an_edit_is_kept(old, new):
    edited = (
        added("", use(), LEAD).replace(f"\n{old}", f"\n{new}", 1) if old == "rules:\n" else None
    )
    edited = edited or added("", use(), LEAD).replace(old, new)
    assert new in edited
    text = added(edited, use("patch"))
    assert new.removeprefix("rules:\n") in text
    assert granted(text) == granted(edited) | {use("patch").permission}
    assert added(text, use("patch")) == text


@pytest.mark.parametrize(
    "content",
    [
        b"kind: ClusterRole\nrules:\n  - {apiGroups: [''], resources: [pods], verbs: [get]}\n",
        b"- a playbook\n",
        b"a: [\n",
        b"\xff\xff\xff",
        added("", use()).encode() + b"---\nkind: Role\n",
        added("", use())
        .replace("\n  - ", "\n- ")
        .replace("\n    r", "\n  r")
        .replace("\n    v", "\n  v")
        .encode(),
    ],
)
def test_a_file_that_would_be_harmed_is_left_alone(tmp_path, content):
    (file := tmp_path / "rights.yaml").write_bytes(content)
    with pytest.raises(TrimtabError, match="cannot add to"):
        add_to(file, {LEAD})
    assert file.read_bytes() == content and list(tmp_path.iterdir()) == [file]


def test_a_file_keeps_its_link_and_mode_and_may_come_from_windows(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_bytes(added("", use()).replace("\n", "\r\n").encode("utf-8-sig"))
    real.chmod(0o640)
    link.symlink_to(real)
    assert add_to(link, {use(), LEAD}) == 1
    assert real.read_text() == added("", use(), LEAD) and real.stat().st_mode & 0o777 == 0o640


def test_writers_at_once_lose_nothing(tmp_path):
    uses, file = [use(resource=f"kind{n}") for n in range(8)], tmp_path / "rights.yaml"
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda each: add_to(file, {each}), uses))
    assert file.read_text() == added("", *uses)


@pytest.mark.parametrize(
    ("message", "rules"),
    [
        (
            'forbidden: User "u" cannot get path "/logs"',
            ['{nonResourceURLs: ["/logs"], verbs: [get]}'],
        ),
        ('pods "p" is forbidden: exceeded quota: compute', []),
        ('pods "p" is forbidden: violates PodSecurity "restricted:latest"', []),
    ],
)
def test_only_rbac_asks_for_a_rule(message, rules):
    assert [each.rule for each in lacks_in(message)] == rules


def test_versions_rank_as_in_kubernetes():
    ordered = [
        "v10",
        "v2",
        "v1",
        "v11beta2",
        "v10beta3",
        "v3beta1",
        "v12alpha1",
        "v11alpha2",
        "foo1",
    ]
    assert sorted(ordered, key=rank) == ordered[::-1]

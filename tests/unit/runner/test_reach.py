import pytest

from trimtab.model.reach import LOOKS_ONLY, Reach, Refusal, Sort
from trimtab.model.reach.lookups import of_lookup
from trimtab.model.reach.tasks import Call, of_task
from trimtab.model.reach.variables import GLOBALS

RUN = {"KUBECONFIG": "/run/a", "K8S_AUTH_KUBECONFIG": "/run/b"}
NORMAL, CORE = "ansible.builtin.normal", "kubernetes.core.k8s_info"
K8S = Call(CORE, "kubernetes.core.k8s", {})
OURS = Call("trimtab.k8s.resources", "trimtab.k8s.resources", {})


def sort_of(use):
    return use.reach and use.reach.sort


@pytest.mark.parametrize(
    ("call", "sort"),
    [
        (K8S, None),
        (K8S._replace(is_registered=True), None),
        (Call("ansible.builtin.pause", "", {}), None),
        (Call("ansible.builtin.pause", "", {}, is_registered=True), Sort.CLOCK),
        (K8S._replace(arguments={"kubeconfig": "/run/b", "host": None}), None),
        (K8S._replace(environment={"COLOUR": "red", "KUBECONFIG": "/run/a"}), None),
        (Call(NORMAL, "operator_sdk.util.k8s_status", {}), None),
        (Call("ansible.builtin.set_fact", "", {}, connection="ansible.builtin.ssh"), None),
        (K8S._replace(arguments={"host": "https://127.0.0.1:1"}), Sort.DETOUR),
        (K8S._replace(arguments={"kubeconfig": {"clusters": []}}), Sort.DETOUR),
        (K8S._replace(environment={"K8S_AUTH_HOST": "https://127.0.0.1:1"}), Sort.DETOUR),
        (K8S._replace(environment={"K8S_AUTH_KUBECONFIG": ""}), Sort.DETOUR),
        (K8S._replace(connection="ansible.builtin.ssh"), Sort.DETOUR),
        (K8S._replace(connection="local"), Sort.DETOUR),
        (K8S._replace(becomes=True), Sort.DETOUR),
        (K8S._replace(is_async=True), Sort.DETOUR),
        (K8S._replace(arguments={"src": "https://a.invalid/a.yaml"}), Sort.OTHER),
        (K8S._replace(module="kubernetes.core.helm"), Sort.RENDERING),
        (K8S._replace(module="kubernetes.core.k8s_exec"), Sort.OTHER),
        (K8S._replace(module="k8s"), Sort.OTHER),
        (K8S._replace(action="k8s"), Sort.OTHER),
        (Call(NORMAL, "ansible.builtin.setup", {}), None),
        (Call(NORMAL, "ansible.builtin.setup", {"fact_path": "facts.d"}), Sort.OTHER),
        (Call("acme.tools.debug", "", {}), Sort.OTHER),
        (Call(NORMAL, "ansible.builtin.stat", {}), Sort.MACHINE),
        (Call(CORE, "kubernetes.core.k8s_cluster_info", {}), None),
        (Call(CORE, "kubernetes.core.k8s_cluster_info", {"invalidate_cache": False}), Sort.MACHINE),
        (OURS._replace(arguments={"src": ["a.yaml"]}), None),
        (OURS._replace(arguments={"src": "a.yaml,oci://a.invalid/b"}), Sort.OTHER),
        (OURS._replace(arguments={"chart": {"name": "a"}}), Sort.OTHER),
    ],
)
def test_tasks(call, sort):
    assert sort_of(of_task(call, RUN)) == sort


@pytest.mark.parametrize(
    ("name", "terms", "options", "sort"),
    [
        ("ansible.builtin.env", ["HOME"], {}, None),
        ("ansible.builtin.env", ["HOME", "TMPDIR"], {}, Sort.MACHINE),
        ("ansible.builtin.password", ["/dev/null length=8"], {}, Sort.CHANCE),
        ("ansible.builtin.password", ["/dev/null", "kept"], {}, Sort.OTHER),
        ("ansible.builtin.url", ["https://a.invalid"], {}, Sort.OTHER),
        ("kubernetes.core.k8s", [], {"kind": "Pod"}, None),
        ("kubernetes.core.k8s", [], {"context": "other"}, Sort.DETOUR),
        ("kubernetes.core.kustomize", [], {}, Sort.OTHER),
        ("template", ["a"], {}, Sort.OTHER),
    ],
)
def test_lookups(name, terms, options, sort):
    assert sort_of(of_lookup(name, terms, options, RUN)) == sort


def test_a_refusal_spares_named_tasks_and_plugins_and_survives_the_environment():
    given = Refusal(frozenset(Sort) - LOOKS_ONLY, ["Probe", "pipe"])
    refusal = Refusal.given_in(given.environment)
    command = Reach(Sort.OTHER, "", "ansible.builtin.command")
    assert refusal.covers(command, "Other")
    assert not refusal.covers(command, "Probe")
    assert not refusal.covers(command._replace(plugin="ansible.builtin.pipe"), "Other")
    assert not refusal.covers(GLOBALS["now"], "Other")
    assert not Refusal.given_in({}).covers(command, "Other")

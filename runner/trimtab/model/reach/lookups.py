"""What a lookup goes by."""

from collections.abc import Mapping, Sequence
from typing import Any

from trimtab.model.plugin_names import builtin, full_names
from trimtab.model.reach import REPORT_VARIABLE, Reach, Sort, Use
from trimtab.model.reach.tasks import of_sources, own_cluster

_PLAIN_LOOKUPS = builtin(
    "csvfile dict file fileglob first_found indexed_items ini inventory_hostnames items list"
    " nested sequence subelements template together unvault varnames vars"
) | full_names("community.general", "cartesian dependent flattened")
_LOOKING_LOOKUPS = {
    "ansible.builtin.config": Sort.MACHINE,
    "ansible.builtin.random_choice": Sort.CHANCE,
    **dict.fromkeys(
        full_names("community.general", "random_pet random_string random_words"), Sort.CHANCE
    ),
}
NEW_IN_EACH_RUN = frozenset(
    {
        *("ANSIBLE_CACHE_PLUGIN_CONNECTION", "ANSIBLE_LOCAL_TEMP", "AWX_ISOLATED_DATA_DIR"),
        *("K8S_AUTH_KUBECONFIG", "KUBECACHEDIR", "KUBECONFIG", "TMPDIR"),
        *("TRIMTAB_FINDINGS", "TRIMTAB_METRICS_TOKEN", "TRIMTAB_METRICS_URL", REPORT_VARIABLE),
    }
)


def of_lookup(
    name: str, terms: Sequence[Any], options: Mapping[str, Any], environment: Mapping[str, str]
) -> Use:
    means = f"lookup {name}"
    if name in _PLAIN_LOOKUPS:
        return Use()
    if name == "ansible.builtin.env":
        variables = [word for term in terms for word in str(term).split()[:1]]
        if new := NEW_IN_EACH_RUN.intersection(variables):
            return Use(Reach(Sort.MACHINE, f"{means} of {min(new)}", name))
        return Use(variables=variables)
    if name in ("kubernetes.core.k8s", "community.kubernetes.k8s"):
        if way := own_cluster(options, environment):
            return Use(Reach(Sort.DETOUR, f"{means} with {way}", name))
        return of_sources(means, name, options)
    if name == "ansible.builtin.password":  # which keeps what it makes in any other file
        keeps = any(str(term).split()[:1] != ["/dev/null"] for term in terms)
        return Use(Reach(Sort.OTHER if keeps else Sort.CHANCE, means, name))
    return Use(Reach(_LOOKING_LOOKUPS.get(name, Sort.OTHER), means, name))

"""The plugins and modules whose code was read and found fit for the fast path.

A name here means the copy that Ansible or the named collection ships. A user's own plugin of the
same short name resolves to another full name, and so is unknown.
"""

from typing import Any

from trimtab.engine.origins import name_at
from trimtab.model.plugin_names import builtin, full_names, is_listed

PLUGINS = {
    "action": builtin(
        "assert command copy debug fail include_vars normal set_fact set_stats shell template"
        " validate_argument_spec",
    )
    | {"kubernetes.core.*", "trimtab.k8s.*"},
    "become": frozenset(),
    "connection": {"ansible.builtin.local"},
    "filter": {"ansible.builtin.*", "community.general.json_query", "kubernetes.core.*"},
    "lookup": builtin(
        "dict env file fileglob first_found indexed_items items list nested password"
        " random_choice sequence subelements template together varnames vars",
    )
    | {"kubernetes.core.k8s"},
    "shell": {"ansible.builtin.sh"},
    "strategy": {"ansible.builtin.linear"},
    "test": {"ansible.builtin.*"},
}
"""These may run in the play's process: they keep no state, and leave the process as it was."""

RESIDENT_MODULES = full_names(
    "kubernetes.core", "k8s k8s_cluster_info k8s_info k8s_json_patch k8s_scale k8s_service"
) | full_names("operator_sdk.util", "k8s_event k8s_status requeue_after")
"""These may follow one another in one process."""

ONE_SHOT_MODULES = (
    builtin("command copy file find ping setup slurp stat tempfile uri wait_for")
    | full_names(
        "kubernetes.core",
        "helm helm_info helm_repository helm_template k8s_cp k8s_drain k8s_exec k8s_log"
        " k8s_rollback k8s_taint",
    )
    | {"operator_sdk.util.osdk_metric", "trimtab.k8s.*"}
)
"""These may run in a fork that ends with them."""


def is_known(kind: str, plugin: Any) -> bool:
    """Tell a loaded plugin by where its code lies, whatever name it was asked for by."""
    return is_listed(name_at(str(getattr(plugin, "_original_path", ""))), PLUGINS[kind])

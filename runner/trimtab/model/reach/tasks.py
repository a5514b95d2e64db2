"""What a task goes by: its action, its module, and the way that it takes to a cluster."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from trimtab.model.plugin_names import builtin, full_names, is_listed
from trimtab.model.reach import Reach, Sort, Use
from trimtab.model.reach.variables import of_fact

IN_THE_PLAY = builtin(
    "add_host assert debug fail group_by include_vars pause set_fact set_stats"
    " validate_argument_spec"
)
"""Actions that run no module."""
_CARRIERS = (
    builtin("gather_facts normal")
    | full_names("trimtab.k8s", "operator resources")
    | {"kubernetes.core.*", "community.kubernetes.*", "community.okd.*", "redhat.openshift.*"}
)
"""Actions that only prepare for the task's module, and run it."""
_K8S = (
    "k8s k8s_cluster_info k8s_drain k8s_info k8s_json_patch k8s_log k8s_rollback k8s_scale"
    " k8s_service k8s_taint"
)
_OF_THE_API = (
    full_names("kubernetes.core", _K8S)
    | full_names("community.kubernetes", _K8S)
    | {"community.okd.k8s", "redhat.openshift.k8s"}
    | full_names("operator_sdk.util", "k8s_event k8s_status osdk_metric requeue_after")
    | full_names("trimtab.k8s", "event info metric operator requeue_after resources rollout status")
)
_YES = (None, True, "true", "True", "yes")
_METRICS = ("operator_sdk.util.osdk_metric", "trimtab.k8s.metric")
_GATHERERS = builtin("gather_facts setup")
"""Most plays gather facts and use none. What counts is reading one."""
_LOOKING_MODULES = dict.fromkeys(builtin("find slurp stat"), Sort.MACHINE)
_HELM = full_names("kubernetes.core", "helm helm_info") | full_names(
    "community.kubernetes", "helm helm_info"
)
_HELM_OUTSIDE = (
    *("binary_path", "chart_repo_url", "dep_up", "dependency_update", "post_renderer"),
    *("kube_context", "kubeconfig_path", "update_repo_cache"),
)
_STEERING_HELM = re.compile(r"HELM_(KUBE.*|DRIVER.*|PLUGINS)|PATH")
_OWN_CLUSTER = ("context", "host", "proxy", "impersonate_user", "impersonate_groups")
_REDIRECTING = re.compile(r"K8S_AUTH_.*|KUBECONFIG|PYTHON.*|LD_.*|(?i:(https?|all)_proxy)")


class Call(NamedTuple):
    """A task, about to be run once."""

    action: str
    module: str
    arguments: Mapping[str, Any]
    connection: str = "ansible.builtin.local"
    environment: Mapping[str, Any] = {}
    """What the task sets."""
    becomes: bool = False
    is_async: bool = False
    is_registered: bool = False


def of_task(call: Call, environment: Mapping[str, str]) -> Use:
    """`environment` is the play's, which leads to the run's proxy."""
    if call.action == "ansible.builtin.pause" and call.is_registered:
        return Use(Reach(Sort.CLOCK, f"the times in the result of {call.action}", call.action))
    if call.action in IN_THE_PLAY:
        return Use()
    is_carried = is_listed(call.action, _CARRIERS)
    name = call.module if is_carried and call.module else call.action
    is_known = any(name in each for each in (_OF_THE_API, _GATHERERS, _LOOKING_MODULES, _HELM))
    if not (is_carried and is_known):
        return Use(Reach(Sort.OTHER, name, name))
    if way := _other_way(call, environment):
        return Use(Reach(Sort.DETOUR, f"{name} with {way}", name))
    if name in _LOOKING_MODULES:
        return Use(Reach(_LOOKING_MODULES[name], name, name))
    if name in _GATHERERS and call.arguments.get("fact_path"):
        return Use(Reach(Sort.OTHER, f"{name} with the programs in its fact_path", name))
    if name in _GATHERERS and call.is_registered:
        return Use(of_fact(f"the result of {name}"))
    if name in _HELM:
        return _of_helm(name, call)
    if name.endswith(".k8s_cluster_info") and call.arguments.get("invalidate_cache") not in _YES:
        return Use(Reach(Sort.MACHINE, f"{name} with its cache", name))
    if name in _METRICS:
        return Use(sets_metric=True)
    return of_sources(name, name, call.arguments)


def _of_helm(name: str, call: Call) -> Use:
    """With a chart on disk, helm speaks to the API alone. Any other name may be a download."""
    arguments = call.arguments
    if option := next(filter(arguments.get, _HELM_OUTSIDE), ""):
        return Use(Reach(Sort.OTHER, f"{name} with {option}", name))
    if variable := next(filter(_STEERING_HELM.fullmatch, call.environment), ""):
        return Use(Reach(Sort.DETOUR, f"{name} with its own {variable}", name))
    is_remote = not str(arguments.get("chart_ref") or ".").startswith(("/", "."))
    if is_remote or "://" in str(arguments.get("values_files")):
        return Use(Reach(Sort.OTHER, f"{name} with a download", name))
    return Use(Reach(Sort.RENDERING, name, name))


def _other_way(call: Call, environment: Mapping[str, str]) -> str:
    if call.connection != "ansible.builtin.local":
        return f"the connection {call.connection}"
    if call.becomes or call.is_async:
        return "become" if call.becomes else "async"
    for name, value in call.environment.items():
        if _REDIRECTING.fullmatch(name) and (value or "") != environment.get(name, ""):
            return f"its own {name}"
    return own_cluster(call.arguments, environment)


def own_cluster(arguments: Mapping[str, Any], environment: Mapping[str, str]) -> str:
    the_runs = (None, "", environment.get("KUBECONFIG"), environment.get("K8S_AUTH_KUBECONFIG"))
    if arguments.get("kubeconfig") not in the_runs:
        return "its own kubeconfig"
    return next((f"its own {name}" for name in _OWN_CLUSTER if arguments.get(name)), "")


def of_sources(means: str, name: str, arguments: Mapping[str, Any]) -> Use:
    given, is_ours = arguments.get("src") or [], name.startswith("trimtab.k8s.")
    if isinstance(given, str):
        given = given.split(",") if is_ours else [given]
    sources = [str(each) for each in given] if isinstance(given, Sequence) else [str(given)]
    if arguments.get("chart") or any("://" in each for each in sources):
        return Use(Reach(Sort.OTHER, f"{means} with a download", name))
    return Use(manifests=sources) if is_ours else Use(paths=sources)


def of_manifests(plugin: str, files: Collection[str]) -> Reach | None:
    """`files` are the names of all that a source is made of."""
    rendered = re.compile(r"Chart\.yaml|[Kk]ustomization(\.ya?ml)?|.*\.(tgz|tar\.gz)")
    if any(map(rendered.fullmatch, files)):
        return Reach(Sort.RENDERING, f"{plugin} with helm or kustomize", plugin)
    return None

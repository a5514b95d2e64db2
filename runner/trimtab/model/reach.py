"""The one rule of what reaches outside the Kubernetes API, and by what.

It is an allow-list. A name here means the copy that Ansible or the named collection ships: a user's
own plugin of the same short name has no collection in its name, and so is unknown.
"""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple, Self

REPORT_VARIABLE = "TRIMTAB_REACH"
"""Names the file to which a play reports. Without it, nothing is observed."""
PROJECT_VARIABLE = "TRIMTAB_PROJECT"
"""The project's folders, as a search path."""
_REFUSAL_VARIABLE = "TRIMTAB_REFUSE"


class Sort(StrEnum):
    CLOCK = "clock"
    CHANCE = "chance"
    MACHINE = "machine"
    """Reads a file outside the project, a gathered fact or a variable that is new in each run."""
    RENDERING = "rendering"
    """Has helm or kustomize render local files."""
    DETOUR = "detour"
    """Goes around the run's proxy, or to another host or user."""
    OTHER = "other"
    """May do anything."""


LOOKS_ONLY = frozenset({Sort.CLOCK, Sort.CHANCE, Sort.MACHINE, Sort.RENDERING})
"""These make a run's result uncertain, but change nothing."""


class Reach(NamedTuple):
    sort: Sort
    means: str
    """For people."""
    plugin: str = ""


class Use(NamedTuple):
    """What one call goes by, besides its arguments and the API."""

    reach: Reach | None = None
    paths: Sequence[str] = ()
    """Files that it reads itself. Those that Ansible's loader reads for it are seen there."""
    manifests: Sequence[str] = ()
    """Likewise, but each may turn out to be a chart or a kustomization."""
    variables: Sequence[str] = ()
    """Of the environment."""
    sets_metric: bool = False
    """A metric lives in the runner's memory, so only a play brings it back or moves it on."""


class Refusal(NamedTuple):
    """Which calls a play is kept from making."""

    sorts: Collection[Sort] = ()
    allowed: Collection[str] = ()
    """Exceptions: names of tasks, and short or full names of plugins."""
    muted: Collection[str] = ()
    """Modules that are passed over without a word, since nothing in the cluster depends on them."""

    @property
    def environment(self) -> dict[str, str]:
        return {_REFUSAL_VARIABLE: json.dumps(list(map(sorted, self)))}

    @classmethod
    def given_in(cls, environment: Mapping[str, str]) -> Self:
        return cls(*json.loads(environment.get(_REFUSAL_VARIABLE) or "[]"))

    def covers(self, reach: Reach, task: str) -> bool:
        names = filter(None, (task, reach.plugin, reach.plugin.rpartition(".")[2]))
        return reach.sort in self.sorts and not any(name in self.allowed for name in names)


def _names(collection: str, names: str) -> frozenset[str]:
    return frozenset(f"{collection}.{name}" for name in names.split())


def _builtin(names: str) -> frozenset[str]:
    return _names("ansible.builtin", names)


# Tasks.

IN_THE_PLAY = _builtin(
    "add_host assert debug fail group_by include_vars pause set_fact set_stats"
    " validate_argument_spec"
)
"""Actions that run no module."""
_CARRIERS = (
    _builtin("gather_facts normal")
    | _names("trimtab.k8s", "operator resources")
    | {"kubernetes.core.*", "community.kubernetes.*", "community.okd.*", "redhat.openshift.*"}
)
"""Actions that only prepare for the task's module, and run it."""
_K8S = (
    "k8s k8s_cluster_info k8s_drain k8s_info k8s_json_patch k8s_log k8s_rollback k8s_scale"
    " k8s_service k8s_taint"
)
_OF_THE_API = (
    _names("kubernetes.core", _K8S)
    | _names("community.kubernetes", _K8S)
    | {"community.okd.k8s", "redhat.openshift.k8s"}
    | _names("operator_sdk.util", "k8s_event k8s_status osdk_metric requeue_after")
    | _names("trimtab.k8s", "event info metric operator requeue_after resources rollout status")
)
_YES = (None, True, "true", "True", "yes")
_METRICS = ("operator_sdk.util.osdk_metric", "trimtab.k8s.metric")
_GATHERERS = _builtin("gather_facts setup")
"""Most plays gather facts and use none. What counts is reading one."""
_LOOKING_MODULES = dict.fromkeys(_builtin("find slurp stat"), Sort.MACHINE)
_HELM = _names("kubernetes.core", "helm helm_info") | _names(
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
    is_carried = call.action in _CARRIERS or f"{call.action.rpartition('.')[0]}.*" in _CARRIERS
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
    return _of_sources(name, name, call.arguments)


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
    return _own_cluster(call.arguments, environment)


def _own_cluster(arguments: Mapping[str, Any], environment: Mapping[str, str]) -> str:
    the_runs = (None, "", environment.get("KUBECONFIG"), environment.get("K8S_AUTH_KUBECONFIG"))
    if arguments.get("kubeconfig") not in the_runs:
        return "its own kubeconfig"
    return next((f"its own {name}" for name in _OWN_CLUSTER if arguments.get(name)), "")


def _of_sources(means: str, name: str, arguments: Mapping[str, Any]) -> Use:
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


# Lookups.

_PLAIN_LOOKUPS = _builtin(
    "csvfile dict file fileglob first_found indexed_items ini inventory_hostnames items list"
    " nested sequence subelements template together unvault varnames vars"
) | _names("community.general", "cartesian dependent flattened")
_LOOKING_LOOKUPS = {
    "ansible.builtin.config": Sort.MACHINE,
    "ansible.builtin.random_choice": Sort.CHANCE,
    **dict.fromkeys(
        _names("community.general", "random_pet random_string random_words"), Sort.CHANCE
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
        if way := _own_cluster(options, environment):
            return Use(Reach(Sort.DETOUR, f"{means} with {way}", name))
        return _of_sources(means, name, options)
    if name == "ansible.builtin.password":  # which keeps what it makes in any other file
        keeps = any(str(term).split()[:1] != ["/dev/null"] for term in terms)
        return Use(Reach(Sort.OTHER if keeps else Sort.CHANCE, means, name))
    return Use(Reach(_LOOKING_LOOKUPS.get(name, Sort.OTHER), means, name))


# Filters, tests and methods.

_PURE = {
    "filter": _builtin(
        "b64decode b64encode basename bool checksum combinations combine comment commonpath d"
        " default dict2items difference dirname expanduser extract flatten from_json from_yaml"
        " from_yaml_all groupby hash human_readable human_to_bytes intersect items2dict log"
        " mandatory map mask_secrets max md5 min normpath path_join permutations pow product quote"
        " regex_escape regex_findall regex_replace regex_search register_secret reject rejectattr"
        " rekey_on_member relpath root select selectattr sha1 split splitext subelements"
        " symmetric_difference ternary to_datetime to_json to_nice_json to_nice_yaml to_uuid"
        " to_yaml type_debug union unique unvault urldecode urlencode urlsplit win_basename"
        " win_dirname win_splitdrive zip zip_longest"
    )
    | _names(
        "community.general",
        "counter dict dict_kv from_csv from_ini groupby_as_dict json_query keep_keys"
        " lists_difference lists_intersect lists_mergeby lists_union remove_keys replace_keys"
        " to_days to_hours to_ini to_milliseconds to_minutes to_seconds version_sort",
    )
    | _names("ansible.utils", "ipaddr ipmath ipsubnet ipv4 ipv6 ipwrap nthhost")
    | {"kubernetes.core.k8s_config_resource_name", "community.kubernetes.k8s_config_resource_name"}
    | {"trimtab.k8s.diff"},
    "test": _builtin(
        "abs all any change changed contains defined failed failure falsy finished is_abs isnan"
        " issubset issuperset match nan reachable regex search skip skipped started subset"
        " succeeded success successful superset timedout truthy undefined unreachable uri url urn"
        " vault_encrypted version version_compare"
    ),
}
_OF_A_PATH = _builtin("directory exists file is_dir is_file vaulted_file")
_OF_THE_MACHINE = _builtin(
    "expandvars fileglob is_link is_mount is_same_file link link_exists mount realpath same_file"
)
_FIXED_BY = {
    "ansible.builtin.password_hash": (Sort.CHANCE, "salt", 2),
    "ansible.builtin.random": (Sort.CHANCE, "seed", 4),
    "ansible.builtin.shuffle": (Sort.CHANCE, "seed", 1),
    "ansible.builtin.strftime": (Sort.CLOCK, "second", 1),
    "ansible.builtin.vault": (Sort.CHANCE, "salt", 2),
    "community.general.random_mac": (Sort.CHANCE, "seed", 1),
}
"""Filters that are pure once they are given a certain argument: its name, and its position."""


def is_pure(kind: str, name: str) -> bool:
    """Whether a filter or a test goes by its arguments alone, whatever they are."""
    return name in _PURE[kind] or (name.startswith("jinja2.") and name != "jinja2.random")


def of_function(kind: str, name: str, given: Sequence[Any], options: Mapping[str, Any]) -> Use:
    """For a filter or a test. `given` is all that its Python function gets by position."""
    means = f"{kind} {name}"
    if is_pure(kind, name):
        return Use()
    if name in _FIXED_BY:
        sort, option, position = _FIXED_BY[name]
        value = given[position] if len(given) > position else options.get(option)
        is_fixed = value is not None if sort == Sort.CLOCK else bool(value)
        return Use() if is_fixed else Use(Reach(sort, means, name))
    if name in _OF_A_PATH and given:
        return Use(paths=[str(given[0])])
    return Use(Reach(Sort.MACHINE if name in _OF_THE_MACHINE else Sort.OTHER, means, name))


_OF_PLAIN_VALUES = frozenset(
    {"ansible", "builtins", "collections", "datetime", "jinja2", "markupsafe", "trimtab"}
)
"""The packages of the values that a template has at hand."""
_CLOCK_METHODS = ("now", "today", "utcnow")


def of_method(package: str, name: str) -> Use:
    """For one that a template calls. `package` is that of its object's class."""
    if package not in _OF_PLAIN_VALUES:
        return Use(Reach(Sort.OTHER, f"the method {name}() from {package}", name))
    return Use(Reach(Sort.CLOCK, f"{name}()", name)) if name in _CLOCK_METHODS else Use()


_EFFECTS = re.compile(
    r"(ctypes|shutil|sqlite3|subprocess|syslog|_thread)\..*"
    r"|socket\.(bind|connect|send.*|getaddrinfo|gethostby.*)"
    r"|os\.(ch(mod|own|flags)|exec|fork.*|kill.*|(sym)?link|mkdir|(posix_)?spawn|remove.*|rename"
    r"|rmdir|setxattr|system|truncate|utime)"
)


def is_effect(event: str, arguments: Sequence[Any]) -> bool:
    """Whether one of Python's audit events changes something outside the process."""
    if event == "open":
        path, _, flags = arguments
        is_a_report = str(path).startswith("/proc/")  # of a template that is evaluated late
        return bool(flags & 0o103) and not is_a_report  # O_WRONLY, O_RDWR or O_CREAT
    return bool(_EFFECTS.fullmatch(event))


# The rest.

GLOBALS = {"now": Reach(Sort.CLOCK, "now()", "now"), "lipsum": Reach(Sort.CHANCE, "lipsum()")}
"""Jinja's functions, apart from those that call lookups."""

VARIABLES = {
    "template_run_date": Reach(Sort.CLOCK, "template_run_date"),
    **{name: Reach(Sort.MACHINE, name) for name in ("template_host", "template_mtime")},
}
HOLDERS_OF_FACTS = ("ansible_facts", "hostvars", "vars")

_OTHER_PLUGINS = _builtin("auto free host_group_vars host_list host_pinned ini linear toml yaml")


def are_gathered(facts: Iterable[str]) -> bool:
    """By their names, since the `filter` of `setup` also removes its marks."""
    return any(name.startswith(("ansible_", "_ansible_facts", "module_setup")) for name in facts)


def of_fact(name: str) -> Reach:
    return Reach(Sort.MACHINE, f"the gathered facts in {name}")


def of_file(path: str) -> Reach:
    """For one that is neither in the project nor in a role or a collection."""
    return Reach(Sort.MACHINE, f"file {path}")


def of_plugin(kind: str, name: str) -> Reach | None:
    """For a strategy, and a source of inventory or variables."""
    return None if name in _OTHER_PLUGINS else Reach(Sort.OTHER, f"{kind} plugin {name}", name)

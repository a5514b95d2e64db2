"""What a filter, a test or a method goes by, when a template calls it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from trimtab.model.plugin_names import builtin, full_names
from trimtab.model.reach import Reach, Sort, Use

_PURE = {
    "filter": builtin(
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
    | full_names(
        "community.general",
        "counter dict dict_kv from_csv from_ini groupby_as_dict json_query keep_keys"
        " lists_difference lists_intersect lists_mergeby lists_union remove_keys replace_keys"
        " to_days to_hours to_ini to_milliseconds to_minutes to_seconds version_sort",
    )
    | full_names("ansible.utils", "ipaddr ipmath ipsubnet ipv4 ipv6 ipwrap nthhost")
    | {"kubernetes.core.k8s_config_resource_name", "community.kubernetes.k8s_config_resource_name"}
    | {"trimtab.k8s.diff"},
    "test": builtin(
        "abs all any change changed contains defined failed failure falsy finished is_abs isnan"
        " issubset issuperset match nan reachable regex search skip skipped started subset"
        " succeeded success successful superset timedout truthy undefined unreachable uri url urn"
        " vault_encrypted version version_compare"
    ),
}
_OF_A_PATH = builtin("directory exists file is_dir is_file vaulted_file")
_OF_THE_MACHINE = builtin(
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

"""The variables that come from outside, and the files and plugins that bring some."""

from collections.abc import Iterable

from trimtab.model.plugin_names import builtin
from trimtab.model.reach import Reach, Sort

GLOBALS = {"now": Reach(Sort.CLOCK, "now()", "now"), "lipsum": Reach(Sort.CHANCE, "lipsum()")}
"""Jinja's functions, apart from those that call lookups."""

VARIABLES = {
    "template_run_date": Reach(Sort.CLOCK, "template_run_date"),
    **{name: Reach(Sort.MACHINE, name) for name in ("template_host", "template_mtime")},
}
HOLDERS_OF_FACTS = ("ansible_facts", "hostvars", "vars")

_OTHER_PLUGINS = builtin("auto free host_group_vars host_list host_pinned ini linear toml yaml")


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

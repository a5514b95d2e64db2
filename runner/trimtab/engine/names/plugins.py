"""Finds the variables that installed plugins take their options from, without loading any."""

import re
from collections.abc import Iterator, Set
from pathlib import Path

from ansible import constants, context
from ansible.plugins import loader
from ansible.utils.collection_loader import AnsibleCollectionConfig

_LOADERS = (
    loader.become_loader,
    loader.callback_loader,
    loader.cliconf_loader,
    loader.connection_loader,
    loader.fragment_loader,
    loader.httpapi_loader,
    loader.lookup_loader,
    loader.netconf_loader,
    loader.shell_loader,
)
_DECLARED = re.compile(rb"""\bname["']?\s*:\s*["']?(ansible_\w+)""")
_TAKES_EXTRAS = re.compile(rb"\ballow_extras\s*=\s*True")


def taken_by_plugins(names: Set[str]) -> set[str]:
    taken: set[str] = set()
    for kind, file in _plugin_files():
        source = file.read_bytes()
        taken.update(name.decode() for name in _DECLARED.findall(source))
        if kind == "connection":
            prefix = f"ansible_{file.stem}_"
            taken.update(prefix + part for part in ("host", "port", "user"))  # when delegating
            if _TAKES_EXTRAS.search(source):
                taken.update(name for name in names if name.startswith(prefix))
    return taken & names


def _plugin_files() -> Iterator[tuple[str, Path]]:
    beside_playbooks = [Path(playbook).parent / "roles" for playbook in context.CLIARGS["args"]]
    for plugins in _LOADERS:
        kind = plugins.package.rpartition(".")[2]
        folders = [Path(path) for path in plugins._get_paths()]
        for root in AnsibleCollectionConfig.collection_paths:
            folders += Path(root).glob(f"ansible_collections/*/*/plugins/{kind}")
        # Ansible learns of a role's plugins only as it loads the role.
        for roles in (*beside_playbooks, *map(Path, constants.DEFAULT_ROLES_PATH)):
            folders += roles.glob(f"*/{plugins.subdir}")
        for folder in folders:
            files = (file for file in folder.rglob("*") if file.suffix in (".py", ".yml", ".yaml"))
            yield from ((kind, file) for file in files if file.is_file())

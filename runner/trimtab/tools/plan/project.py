"""The operator as its image would hold it, from the files in the working directory."""

import os
from dataclasses import replace
from pathlib import Path

from trimtab.config.settings import Settings
from trimtab.config.watches_file import WatchesFile, load_watches
from trimtab.tools.check.image import HOME
from trimtab.tools.check.watches import in_project

# With these helm would go around the proxy, or keep its releases elsewhere than the pod's does.
_OF_THIS_SHELL = ("HELM_KUBE", "HELM_DRIVER", "HELM_NAMESPACE")


def as_in_the_image(settings: Settings) -> Settings:
    given = settings.ansible_environment
    environment = {k: v for k, v in given.items() if not k.startswith(_OF_THIS_SHELL)}
    if given.get("ANSIBLE_ROLES_PATH") or not given.get("ANSIBLE_CONFIG"):
        roles = given.get("ANSIBLE_ROLES_PATH") or "~/.ansible/roles"
        paths = [roles, "roles"] if "ANSIBLE_ROLES_PATH" in given else ["roles", roles]
        environment["ANSIBLE_ROLES_PATH"] = os.pathsep.join(paths)
    for name in environment.keys() & {"ANSIBLE_ROLES_PATH", "ANSIBLE_COLLECTIONS_PATH"}:
        paths = [_here(each) for each in environment[name].split(os.pathsep) if each]
        environment[name] = os.pathsep.join(str(Path(p).expanduser().absolute()) for p in paths)
    return replace(
        settings,
        environment=environment,
        ansible_roles_path="",
        ansible_collections_path="",
        watches_file=Path(_here(str(settings.watches_file))),
    )


def watches_of(settings: Settings) -> WatchesFile:
    def relocated(path: str) -> str:
        home = settings.environment.get("HOME", HOME).rstrip("/")
        is_from_home = path.startswith(f"{home}/") and not Path(path).exists()  # it said $HOME
        return _here(HOME + path.removeprefix(home) if is_from_home else path)

    return load_watches(settings, relocated)


def _here(path: str) -> str:
    """In the image itself, the project may be elsewhere and the path right as it is."""
    local = in_project(path)
    return path if Path(path).exists() and not Path(local).exists() else local

"""What a project from operator-sdk keeps for each kind, and where."""

from pathlib import Path

from trimtab.tools.add.kustomizations import add_resource
from trimtab.tools.check import documents, kustomize
from trimtab.tools.check.documents import items, text_at
from trimtab.tools.check.findings import Finding
from trimtab.tools.editing.changes import Changes
from trimtab.tools.editing.documents import editing
from trimtab.tools.scaffold.names import Names

_PROJECT = Path("PROJECT")
_CRDS = Path("config/crd")


def is_its_layout() -> bool:
    return (_CRDS / "bases").is_dir() or (_PROJECT.is_file() and Path("config/default").is_dir())


def full_group(group: str) -> str:
    """operator-sdk takes `--group cache` for cache.example.com."""
    domain = _domain()
    return f"{group.strip()}.{domain}" if domain and group.strip() and "." not in group else group


def places(names: Names) -> tuple[Path, Path]:
    sample = f"{_split(names.group)[0]}_{names.version}_{names.kind.lower()}.yaml"
    return _CRDS / f"bases/{names.group}_{names.plural}.yaml", Path("config/samples", sample)


def register(changes: Changes, names: Names) -> None:
    if not _domain():
        return
    group, domain = _split(names.group)
    api = {"crdVersion": "v1", "namespaced": True}
    resource = {"api": api, "domain": domain, "group": group, "kind": names.kind}
    with editing(changes, _PROJECT) as contents:
        settings, known = contents[0], items(contents[0], "resources")
        if any(text_at(each, "group") != group for each in known):
            settings["multigroup"] = True
        plural = {"plural": names.plural} if names.has_own_plural else {}
        settings["resources"] = [*known, resource | plural | {"version": names.version}]


def awaits_first_crd(gap: Finding) -> bool:
    """Older versions name the folder for CRDs before it exists."""
    return gap.message.startswith(f"{_CRDS} ") and not _CRDS.exists()


def list_files(changes: Changes, crd: Path, sample: Path) -> None:
    """Before its first kind, a project has neither of the two kustomizations."""
    for file, folder, marker in (
        (crd, _CRDS, "crdkustomizeresource"),
        (sample, sample.parent, "manifestskustomizesamples"),
    ):
        name = str(file.relative_to(folder))
        if kustomization := kustomize.file_in(folder):
            add_resource(changes, kustomization, name)
        else:
            text = f"resources:\n- {name}\n# +kubebuilder:scaffold:{marker}\n"
            changes.create(folder / "kustomization.yaml", text)
    if not kustomize.file_in(_CRDS) and (default := kustomize.file_in(Path("config/default"))):
        add_resource(changes, default, "../crd")


def _domain() -> str:
    return text_at(documents.read_or_nothing(_PROJECT), "domain") if _PROJECT.is_file() else ""


def _split(group: str) -> tuple[str, str]:
    if (domain := _domain()) and group.endswith(f".{domain}"):
        return group.removesuffix(f".{domain}"), domain
    first, _, rest = group.partition(".")
    return first, rest

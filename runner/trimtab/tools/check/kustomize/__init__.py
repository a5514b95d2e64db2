"""Has the real kustomize render a project, offline."""

from trimtab.tools.check.kustomize.offline_copy import file_in
from trimtab.tools.check.kustomize.rendering import render

__all__ = ["file_in", "render"]

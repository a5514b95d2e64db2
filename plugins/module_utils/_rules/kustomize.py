# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What marks a kustomize project, and which programs can render one."""

from __future__ import annotations

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
RENDERERS = (("kustomize", "build"), ("kubectl", "kustomize"), ("oc", "kustomize"))

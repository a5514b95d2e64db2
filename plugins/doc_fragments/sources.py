# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Documents the options that say where manifests come from once."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  src:
    description:
      - Files and folders on the host that runs the module. They are not templates.
      - A folder stands for the C(.yaml), C(.yml) and C(.json) files below it. One with a
        kustomization file, there or in C(config/default), is rendered by C(kustomize), C(kubectl)
        or C(oc).
    type: list
    elements: path
"""

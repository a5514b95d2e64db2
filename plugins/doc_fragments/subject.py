# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Documents the options that name the resource a module acts on."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  api_version:
    description:
      - The resource's API version. The kind being reconciled, and the kinds that Kubernetes itself
        defines, need none.
    type: str
  kind:
    description: The resource's kind. Defaults to that of the resource being reconciled.
    type: str
  name:
    description: The resource's name. Defaults to that of the resource being reconciled.
    type: str
  namespace:
    description: The resource's namespace. Defaults to that of the resource being reconciled.
    type: str
"""

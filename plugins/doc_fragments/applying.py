# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Documents the options of server-side apply and pruning once."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  state:
    description: Whether the objects should exist.
    type: str
    choices: [present, absent]
    default: present
  field_manager:
    description:
      - The name under which the API server records the fields that this task sets.
      - Tasks that each set a part of one object need different names.
    type: str
    default: trimtab
  force_conflicts:
    description: Take over fields that another manager has set to other values, instead of failing.
    type: bool
    default: false
  allow_deleting:
    description:
      - Deleting an object of these kinds destroys other data, so those not listed here are kept,
        and returned in RV(kept).
    type: list
    elements: str
    choices: [CustomResourceDefinition, Namespace, PersistentVolumeClaim]
    default: []
"""

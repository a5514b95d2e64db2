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
    description:
      - Take over fields that another manager has set to other values, instead of failing.
      - Set it once to take over what another tool installed.
    type: bool
    default: false
  allow_deleting:
    description:
      - Deleting an object of these kinds destroys other data. Unless its kind is listed here, it is
        not pruned, and nothing is deleted that would take it along.
      - A Namespace or CRD that holds other people's objects needs its own kind here too.
      - What stays is returned in RV(kept). An object that Helm, Argo CD or Flux marks as to be kept
        always stays.
    type: list
    elements: str
    choices: [CustomResourceDefinition, Namespace, PersistentVolume, PersistentVolumeClaim]
    default: []
  allow_replacing:
    description:
      - Kinds, such as V(Job), whose objects are deleted and made anew when an immutable field
        changes. Without this, the change is refused.
    type: list
    elements: str
    default: []
"""

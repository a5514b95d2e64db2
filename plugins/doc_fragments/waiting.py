# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Documents the options of waiting once, for the modules that wait."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  timeout:
    description: Seconds that all of the task's waiting may take. A doomed rollout fails sooner.
    type: int
    default: 300
  grace:
    description:
      - Seconds for which trouble that may pass is tolerated, such as a missing Secret, an
        unschedulable pod or a container that crashes until a service it needs is up.
    type: int
    default: 30
"""

    CONDITIONS = r"""
options:
  wait_for:
    description:
      - Your own conditions for when objects of a kind are ready, in place of the usual rules. All
        the entries that cover an object must hold, and its status must be of its latest generation.
      - Each entry has a O(wait_for[].condition) or a O(wait_for[].field), and must cover one of the
        task's objects.
    type: list
    elements: dict
    suboptions:
      kind:
        description: The kind of the objects that the entry covers.
        type: str
        required: true
      api_version:
        description: Covers only the kind of this API group, in any version.
        type: str
      name:
        description: Covers only objects of this name.
        type: str
      condition:
        description: The type of a status condition, such as V(Synced).
        type: str
      status:
        description: The status that the condition must have. V(True) if omitted.
        type: raw
      field:
        description: A path into the object, such as V(status.phase) or V(status.nodes[0].state).
        type: str
      value:
        description: The value that the field must have. If omitted, any that is not empty or false.
        type: raw
"""

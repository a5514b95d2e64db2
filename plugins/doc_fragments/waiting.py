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

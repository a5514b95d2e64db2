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
  chart:
    description:
      - A Helm chart in a repository or a registry. A chart's folder or archive goes in O(src).
      - A chart is rendered for the cluster by C(helm) 3.13 or later, on the host that runs the
        module. Only M(trimtab.k8s.operator) takes one that has hooks.
    type: dict
    suboptions:
      name:
        description: The chart's name in O(chart.repo), or a whole C(oci://) reference.
        type: str
        required: true
      repo:
        description: The URL of the repository, or the C(oci://) path that holds the chart.
        type: str
      version:
        description: A version, or a range such as V(^1.4). Defaults to the newest.
        type: str
      username:
        description: The login for the repository or registry.
        type: str
      password:
        description: The password of O(chart.username).
        type: str
      ca_cert:
        description: A file of certificates to trust for the repository or registry.
        type: path
      plain_http:
        description: Speak to a registry without TLS.
        type: bool
        default: false
  values:
    description: The chart's values, as a dictionary or as YAML. They win over O(values_files).
    type: raw
  values_files:
    description: Files of values for the chart. A later one wins.
    type: list
    elements: path
  release_name:
    description:
      - The chart's C(.Release.Name). Defaults to the name of the operator or set, else the chart's.
      - For M(trimtab.k8s.operator), also a Helm release to take over, whatever the source is.
    type: str
"""

# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Documents the options that say where manifests come from once."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  src:
    description:
      - Files, folders and URLs. They are not templates. See O(remote_src) for where paths are.
      - A folder stands for the C(.yaml), C(.yml) and C(.json) files below it. One with a
        kustomization file, there or in C(config/default), is rendered by C(kustomize), C(kubectl)
        or C(oc).
      - A folder with C(manifests) and C(metadata/annotations.yaml) is an OLM bundle, and is
        installed without OLM.
      - Files named C(0000_<level>_<component>_*) are a release payload, of which O(profile),
        O(feature_set), O(feature_gates) and O(capabilities) choose a part.
      - A URL needs O(checksum), and is downloaded by the host that runs the module.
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
        type: raw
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
  remote_src:
    description:
      - Whether paths are on the host that runs the module, or else on the control machine.
      - By default each is looked for on that host, and then on the control machine, where a
        relative one is found as M(ansible.builtin.copy) finds it. With C(async), set it to V(false)
        to use the control machine's.
    type: bool
  checksum:
    description:
      - The checksum of the one URL or file in O(src), as C(sha256:<digest>), or with C(sha384) or
        C(sha512). Several URLs each end in C(#sha256=<digest>) instead.
    type: str
  images:
    description:
      - Images to replace, from the name in the manifests to a full reference. Containers'
        environment variables and arguments that name an image are changed too.
    type: dict
  target_namespaces:
    description:
      - The namespaces that an OLM bundle's operator watches. An empty list stands for all.
      - Defaults to all if the bundle supports that, and else to the operator's own.
    type: list
    elements: str
  profile:
    description:
      - The cluster profile for which a payload's manifests are chosen.
      - Defaults to V(self-managed-high-availability), or V(ibm-cloud-managed) on an OpenShift
        cluster whose control plane is hosted.
    type: str
  feature_set:
    description:
      - The feature set for which a payload's manifests are chosen.
      - Defaults to that of the cluster's FeatureGate, or V(Default) if it has none.
    type: str
    choices: [Default, TechPreviewNoUpgrade, DevPreviewNoUpgrade, CustomNoUpgrade, OKD]
  feature_gates:
    description:
      - The feature gates that count as enabled when a payload's manifests are chosen.
      - Defaults to those of the cluster's FeatureGate, or none if it has none.
    type: list
    elements: str
  capabilities:
    description:
      - The optional components of a payload to install.
      - Defaults to those that the cluster's ClusterVersion enables, or all if it has none.
    type: list
    elements: str
"""

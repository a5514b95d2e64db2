---
argument_specs:
  main:
    short_description: Install, upgrade or remove Kubernetes operators from a list
    description:
      - Hands each entry to M(trimtab.k8s.operator), and stops at the first that fails. The results
        are in C(operator_result.results).
      - List an operator after those that it needs. With O(operator_state=absent) the order is reversed.
      - Name the cluster with C(K8S_AUTH_*) variables, or with C(module_defaults) for C(group/trimtab.k8s.k8s).
    options:
      operator_instances:
        description: The operators.
        type: list
        elements: dict
        required: true
        options:
          name:
            description: Identifies the installation from one version to the next.
            type: str
            required: true
          src:
            description:
              - A manifest file or folder, a URL, a kustomize project, a chart, an OLM bundle or a release payload, or a list of them.
              - The playbook C(trimtab.k8s.operators) takes relative paths from where it was started.
            type: raw
          chart:
            description: A Helm chart in a repository or a registry, as M(trimtab.k8s.operator) takes it.
            type: raw
          values:
            description: The chart's values, as a dictionary or as YAML.
            type: raw
          values_files:
            description: A file of values for the chart, or a list of them. Relative paths are as for C(src).
            type: raw
          release_name:
            description: The name of the chart's release, and of a Helm release to take over. Defaults to C(name).
            type: str
          run_hooks:
            description: Whether to run the chart's hooks, which is the default.
            type: bool
          version:
            description: The version to record, for a source that is no chart.
            type: str
          force_conflicts:
            description: Overrides O(operator_force_conflicts).
            type: bool
          rollback:
            description: Overrides O(operator_rollback).
            type: bool
          namespace:
            description: The operator's own namespace. Defaults to that of its Deployment.
            type: str
          images:
            description: Container images to replace, from the name in the manifests to a full reference.
            type: dict
          wait_for:
            description: Your own conditions for when objects of a kind are ready, as M(trimtab.k8s.operator) takes them.
            type: list
            elements: dict
          remote_src:
            description: Whether paths are on the managed host or on the control machine. By default both are tried.
            type: bool
          checksum:
            description: The checksum of the one URL or file in C(src), as C(sha256:<digest>).
            type: str
          target_namespaces:
            description: The namespaces that an OLM bundle's operator watches.
            type: list
            elements: str
          profile:
            description: The cluster profile of a release payload.
            type: str
          feature_set:
            description: The feature set of a release payload.
            type: str
          feature_gates:
            description: The feature gates that count as enabled in a release payload.
            type: list
            elements: str
          capabilities:
            description: The optional components of a release payload to install.
            type: list
            elements: str
          state:
            description: Overrides O(operator_state).
            type: str
            choices: [present, absent]
          delete_custom_resources:
            description: Overrides O(operator_delete_custom_resources).
            type: bool
          allow_deleting:
            description: Overrides O(operator_allow_deleting).
            type: list
            elements: str
            choices: [CustomResourceDefinition, Namespace, PersistentVolume, PersistentVolumeClaim]
          allow_replacing:
            description: Overrides O(operator_allow_replacing).
            type: list
            elements: str
      operator_state:
        description: Whether the operators should be installed.
        type: str
        choices: [present, absent]
        default: present
      operator_wait:
        description: Wait until each operator is ready, or gone.
        type: bool
        default: true
      operator_wait_timeout:
        description: Seconds to wait for each operator. A doomed rollout fails sooner.
        type: int
        default: 600
      operator_grace:
        description: Seconds for which trouble that may pass is tolerated.
        type: int
        default: 30
      operator_rollback:
        description: Bring back the last good version when an upgrade fails.
        type: bool
        default: true
      operator_force_conflicts:
        description: Take over fields that another tool has set, as when it installed the earlier version.
        type: bool
        default: false
      operator_delete_custom_resources:
        description: On removal, delete users' custom resources too.
        type: bool
        default: false
      operator_allow_deleting:
        description: Kinds that hold other data, and may be deleted all the same.
        type: list
        elements: str
        choices: [CustomResourceDefinition, Namespace, PersistentVolume, PersistentVolumeClaim]
        default: []
      operator_allow_replacing:
        description: Kinds whose objects are deleted and made anew when an immutable field changes.
        type: list
        elements: str
        default: []

---
- name: Remove the operator and all that it brought
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  module_defaults:
    group/trimtab.k8s.k8s:
      kubeconfig: "{{ scenario_kubeconfig }}"
  roles:
    - role: trimtab.k8s.operator
      operator_state: absent
      operator_delete_custom_resources: true
      operator_allow_deleting: [CustomResourceDefinition, Namespace]
      when: not scenario_uses_sandbox and scenario_image | length > 0

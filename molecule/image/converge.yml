---
- name: Install the operator
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  module_defaults:
    group/trimtab.k8s.k8s:
      kubeconfig: "{{ scenario_kubeconfig }}"
  pre_tasks:
    - name: Require a cluster that runs pods, and an image for it
      ansible.builtin.fail:
        msg: Set MOLECULE_KUBECONFIG and MOLECULE_OPERATOR_IMAGE. See docs/image.md.
      when: scenario_uses_sandbox or not scenario_image
  roles:
    - role: trimtab.k8s.operator

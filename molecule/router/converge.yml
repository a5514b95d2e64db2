---
- name: Deploy the router
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  module_defaults:
    group/trimtab.k8s.k8s:
      kubeconfig: "{{ scenario_kubeconfig }}"
  roles:
    - role: trimtab.k8s.router

---
- name: Remove the router
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  module_defaults:
    group/trimtab.k8s.k8s:
      kubeconfig: "{{ scenario_kubeconfig }}"
  roles:
    - role: trimtab.k8s.router
      router_state: absent
      when: scenario_kubeconfig is file
  tasks:
    - name: Remove its namespace
      trimtab.k8s.resources:
        definition: {apiVersion: v1, kind: Namespace, metadata: {name: molecule-routers}}
        state: absent
        allow_deleting: [Namespace]
        wait: false
      when: scenario_kubeconfig is file

---
- name: Check the operator
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  module_defaults:
    group/trimtab.k8s.k8s:
      kubeconfig: "{{ scenario_kubeconfig }}"
  tasks:
    - name: Create a resource of its kind, as a user would
      trimtab.k8s.resources:
        definition:
          apiVersion: molecule.example.com/v1
          kind: Gadget
          metadata:
            name: first
            namespace: molecule-gadgets
          spec:
            size: 1

    - name: Ask what pointing its Deployment at another image would change
      trimtab.k8s.resources:
        src: "{{ playbook_dir }}/manifests/manager.yml"
        force_conflicts: true # It is in the role's set.
      check_mode: true
      register: forecast

    - name: Expect the Deployment to exist, with the image that the role was given
      ansible.builtin.assert:
        that:
          - deployment.action == 'updated'
          - "'/spec/template/spec/containers/0/image' in deployment.patch | map(attribute='path')"
      vars:
        deployment: "{{ forecast.objects | selectattr('kind', 'eq', 'Deployment') | first }}"

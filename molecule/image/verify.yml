---
- name: Check the operator
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  module_defaults:
    group/trimtab.k8s.k8s:
      kubeconfig: "{{ scenario_kubeconfig }}"
    group/kubernetes.core.k8s:
      kubeconfig: "{{ scenario_kubeconfig }}"
  tasks:
    - name: Reconcile as the image's own user
      ansible.builtin.import_tasks: tasks/reconcile.yml
      vars:
        scenario_uid: 1001

    - name: Give the pod a user that the image does not know, as OpenShift does
      trimtab.k8s.resources:
        definition:
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: report-operator, namespace: report-system}
          spec:
            template:
              spec:
                securityContext: {runAsUser: 1000730000, runAsGroup: 0}
        field_manager: molecule
        wait: true

    - name: Wait until the first pod has gone
      kubernetes.core.k8s_info:
        kind: Pod
        namespace: report-system
      register: pods
      until: pods.resources | length == 1
      retries: 60
      delay: 1

    - name: Reconcile as that user
      ansible.builtin.import_tasks: tasks/reconcile.yml
      vars:
        scenario_uid: 1000730000

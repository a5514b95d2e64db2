---
- name: Check the router
  hosts: localhost
  gather_facts: false
  vars_files: [vars.yml]
  module_defaults:
    group/trimtab.k8s.k8s:
      kubeconfig: "{{ scenario_kubeconfig }}"
  tasks:
    - name: Ask for a second router with the same stats port
      trimtab.k8s.router:
        name: rival
        namespace: molecule-routers
        image: "{{ router_image }}"
        ports: [28080, 28443]
        stats_port: 11936
        route_labels: "*"
        namespace_labels: "*"
      check_mode: true
      register: rival
      failed_when: false

    - name: Ask what the module's defaults would change
      trimtab.k8s.router:
        name: molecule
        namespace: molecule-routers
        image: "{{ router_image }}"
        replicas: 1
        check_capacity: false
      check_mode: true
      register: forecast

    - name: Expect the router to hold its port, and the edit to have been translated
      ansible.builtin.assert:
        that:
          - rival.msg is search('port 11936 .* of router molecule-routers/molecule')
          - deployment.action == 'updated'
          - "'/spec/progressDeadlineSeconds' in deployment.patch | map(attribute='path')"
      vars:
        deployment: "{{ forecast.objects | selectattr('kind', 'eq', 'Deployment') | first }}"

---
- name: Give the cluster up
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Stop the sandbox, if the scenario started one
      ansible.builtin.command:
        argv: [trimtab, sandbox, down, --directory, "{{ scenario_sandbox }}"]
        removes: "{{ scenario_sandbox }}"

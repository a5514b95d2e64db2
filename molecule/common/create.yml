---
- name: Provide a cluster
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Start a sandbox, unless the user named a cluster
      ansible.builtin.command:
        argv: [trimtab, sandbox, up, --directory, "{{ scenario_sandbox }}"]
      changed_when: true
      when: scenario_uses_sandbox

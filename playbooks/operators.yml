---
# ansible-playbook trimtab.k8s.operators -e @operators.yml
- name: Install operators
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    # Modules run in this playbook's folder, which is not where the user's relative paths start.
    __operator_base: "{{ '.' | realpath }}"
  roles:
    - role: trimtab.k8s.operator

---
# ansible-playbook trimtab.k8s.routers -e @routers.yml

# An old inventory sets the list for a group, such as OSEv3, that localhost is not in.
- name: Find the list of routers
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Borrow the variables of the first host that has the list
      ansible.builtin.add_host:
        name: "{{ __router_source }}"
        groups: trimtab_router_list
      vars:
        __router_source: >-
          {% for host in ['localhost'] + groups['all']
             if 'router_instances' in hostvars[host] or 'openshift_hosted_routers' in hostvars[host]
          %}{{ host if loop.first else '' }}{% else %}localhost{% endfor %}
      changed_when: false
      when: __router_source != 'localhost'

- name: Deploy routers
  hosts: "{{ groups['trimtab_router_list'] | default('localhost') }}"
  gather_facts: false
  vars:
    # Whichever host that is, the work is done from this machine, through the API.
    ansible_connection: local
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    # Modules run in this playbook's folder, which is not where the user's relative paths start.
    __router_base: "{{ '.' | realpath }}"
  roles:
    - role: trimtab.k8s.router

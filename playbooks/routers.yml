---
# ansible-playbook trimtab.k8s.routers -e @routers.yml
- name: Deploy routers
  # An old inventory sets the list for a group, such as OSEv3, that localhost is not in. The play
  # borrows the variables of the first host that has the list, and still runs on this machine.
  hosts: >-
    {% for host in ['localhost'] + groups['all'] if hostvars is defined
       and ('router_instances' in hostvars[host] or 'openshift_hosted_routers' in hostvars[host])
    %}{{ host if loop.first else '' }}{% else %}localhost{% endfor %}
  gather_facts: false
  vars:
    ansible_connection: local
    ansible_become: false
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  roles:
    - role: trimtab.k8s.router

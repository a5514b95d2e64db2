---
- name: Require a list of routers
  ansible.builtin.fail:
    msg: No routers are listed. Set router_instances or openshift_hosted_routers.
  when: router_instances | length == 0

- name: Require a different name for each router of a namespace
  ansible.builtin.fail:
    msg: "Two entries describe the same router: {{ __router_names | join(', ') }}"
  vars:
    __router_names: >-
      {{ __router_entries | map(attribute='namespace') | zip(__router_entries | map(attribute='name')) | map('join', '/') | list }}
  when: __router_names | unique | length < __router_names | length

# Otherwise the first router would be written before a fault in the second was found.
- name: Check all routers together
  ansible.builtin.import_tasks: routers.yml
  vars:
    __router_rehearsal: true
  when: router_instances | length > 1 and not ansible_check_mode

- name: Deploy the routers
  ansible.builtin.import_tasks: routers.yml
  vars:
    __router_rehearsal: false

- name: Report the edits that were translated or dropped
  ansible.builtin.debug:
    msg: "{{ __router_noted | map(attribute='message') | list }}"
  vars:
    __router_noted: >-
      {{ router_result.results[__router_position].edits | default([]) | rejectattr('outcome', 'eq', 'applied') | list }}
  when: __router_noted | length > 0
  loop: "{{ __router_positions }}"
  loop_control:
    loop_var: __router_position
    label: "{{ __router_entry.namespace }}/{{ __router_entry.name }}"

---
- name: Install or remove the operators
  trimtab.k8s.operator:
    name: "{{ __operator_entry.name }}"
    src: "{{ __operator_paths or omit }}"
    namespace: "{{ __operator_entry.namespace | default(omit) }}"
    images: "{{ __operator_entry.images | default(omit) }}"
    state: "{{ __operator_entry.state | default(operator_state) }}"
    delete_custom_resources: "{{ __operator_entry.delete_custom_resources | default(operator_delete_custom_resources) }}"
    allow_deleting: "{{ __operator_entry.allow_deleting | default(operator_allow_deleting) }}"
    force_conflicts: "{{ operator_force_conflicts }}"
    wait: "{{ operator_wait }}"
    wait_for: "{{ __operator_entry.wait_for | default(omit) }}"
    timeout: "{{ operator_wait_timeout }}"
    grace: "{{ operator_grace }}"
  vars:
    __operator_given: "{{ [__operator_entry.src | default([])] | flatten | map('expanduser') | list }}"
    __operator_paths: >-
      {{ [__operator_base | default('')] | product(__operator_given) | map('path_join') | list }}
  register: operator_result
  loop: "{{ operator_instances | reverse | list if operator_state == 'absent' else operator_instances }}"
  loop_control:
    loop_var: __operator_entry
    label: "{{ __operator_entry.name }}"
    break_when:
      - operator_result is failed

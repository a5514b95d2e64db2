---
- name: Install or remove the operators
  trimtab.k8s.operator:
    name: "{{ __operator_entry.name }}"
    src: "{{ __operator_paths or omit }}"
    chart: "{{ __operator_entry.chart | default(omit) }}"
    values: "{{ __operator_entry.get('values', omit) }}"  # `.values` is a dictionary's method
    values_files: "{{ __operator_values_files or omit }}"
    release_name: "{{ __operator_entry.release_name | default(omit) }}"
    run_hooks: "{{ __operator_entry.run_hooks | default(omit) }}"
    version: "{{ __operator_entry.version | default(omit) }}"
    rollback: "{{ __operator_entry.rollback | default(operator_rollback) }}"
    namespace: "{{ __operator_entry.namespace | default(omit) }}"
    images: "{{ __operator_entry.images | default(omit) }}"
    remote_src: "{{ __operator_entry.remote_src | default(omit) }}"
    checksum: "{{ __operator_entry.checksum | default(omit) }}"
    target_namespaces: "{{ __operator_entry.target_namespaces | default(omit) }}"
    profile: "{{ __operator_entry.profile | default(omit) }}"
    feature_set: "{{ __operator_entry.feature_set | default(omit) }}"
    feature_gates: "{{ __operator_entry.feature_gates | default(omit) }}"
    capabilities: "{{ __operator_entry.capabilities | default(omit) }}"
    state: "{{ __operator_entry.state | default(operator_state) }}"
    delete_custom_resources: "{{ __operator_entry.delete_custom_resources | default(operator_delete_custom_resources) }}"
    allow_deleting: "{{ __operator_entry.allow_deleting | default(operator_allow_deleting) }}"
    allow_replacing: "{{ __operator_entry.allow_replacing | default(operator_allow_replacing) }}"
    force_conflicts: "{{ __operator_entry.force_conflicts | default(operator_force_conflicts) }}"
    wait: "{{ operator_wait }}"
    wait_for: "{{ __operator_entry.wait_for | default(omit) }}"
    timeout: "{{ operator_wait_timeout }}"
    grace: "{{ operator_grace }}"
  vars:
    __operator_entry: "{{ operator_instances[__operator_position] }}"
    __operator_positions: "{{ range(operator_instances | length) | list }}"
    __operator_base_of_url: "^{{ __operator_base | default('') | regex_escape }}/?(?=[A-Za-z]+://)"
    __operator_given: "{{ [__operator_entry.src | default([])] | flatten | map('expanduser') | list }}"
    __operator_paths: >-
      {{ [__operator_base | default('')] | product(__operator_given) | map('path_join')
         | map('regex_replace', __operator_base_of_url, '') | list }}
    __operator_values_files: >-
      {{ [__operator_base | default('')]
         | product([__operator_entry.values_files | default([])] | flatten | map('expanduser'))
         | map('path_join') | list }}
  register: operator_result
  # Not over the entries, which Ansible would print with the logins that they may hold.
  loop: "{{ __operator_positions | reverse | list if operator_state == 'absent' else __operator_positions }}"
  loop_control:
    loop_var: __operator_position
    label: "{{ __operator_entry.name }}"
    break_when:
      - operator_result is failed

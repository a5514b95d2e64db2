---
- name: Routers, {{ 'rehearsed' if __router_rehearsal else 'applied' }}
  trimtab.k8s.router:
    type: "{{ __router_types[__router_position] }}"
    name: "{{ __router_entry.name }}"
    namespace: "{{ __router_entry.namespace }}"
    state: "{{ __router_entry.state }}"
    service_account: "{{ __router_entry.service_account | default(__router_entry.serviceaccount) | default(omit) }}"
    image: "{{ __router_entry.get('images') or __router_entry.get('image') or omit }}"
    version: "{{ __router_entry.version | default(omit) }}"
    domain: "{{ __router_entry.domain }}"
    verify: "{{ __router_entry.verify }}"
    verify_url: "{{ __router_entry.verify_url | default(omit) }}"
    replicas: "{{ __router_entry.replicas | default(omit) }}"
    selector: "{{ __router_entry.selector | default(omit) }}"
    tolerations: "{{ __router_entry.tolerations | default(omit) }}"
    host_network: "{{ __router_entry.host_network | default(omit) }}"
    ports: "{{ __router_entry.ports | default(omit) }}"
    stats_port: "{{ __router_entry.stats_port | default(omit) }}"
    stats_username: "{{ __router_entry.stats_username | default(omit) }}"
    stats_password: "{{ __router_entry.stats_password | default(omit) }}"
    service_type: "{{ __router_entry.service_type | default(omit) }}"
    certificate: "{{ __router_certificate | combine(dict(__router_files | zip(__router_paths))) }}"
    route_labels: >-
      {{ '*' if __router_serves_all | bool else __router_entry.route_labels | default(omit) }}
    namespace_labels: "{{ __router_entry.namespace_labels | default(omit) }}"
    extended_validation: "{{ __router_entry.extended_validation | default(omit) }}"
    gateway_api: "{{ __router_entry.gateway_api | default(omit) }}"
    args: "{{ __router_entry.args | default(omit) }}"
    env: "{{ __router_entry.env | default(omit) }}"
    edits: "{{ __router_entry.edits }}"
    alongside: "{{ __router_entries_without_secrets }}"
    check_capacity: "{{ router_check_capacity }}"
    force_conflicts: "{{ router_force_conflicts }}"
    wait: "{{ router_wait }}"
    timeout: "{{ router_wait_timeout }}"
    grace: "{{ router_grace }}"
    trial: "{{ router_trial }}"
    rollback: "{{ router_rollback }}"
  check_mode: "{{ __router_rehearsal or ansible_check_mode }}"
  diff: "{{ ansible_diff_mode and not __router_rehearsal }}"
  changed_when: router_result is changed and not __router_rehearsal
  register: router_result
  loop: "{{ __router_positions }}"
  loop_control:
    loop_var: __router_position
    label: "{{ __router_entry.namespace }}/{{ __router_entry.name }}"
    break_when:
      - router_result is failed and not __router_rehearsal

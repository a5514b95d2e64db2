---
# Names are tested because `default` would also hide an undefined variable inside a list.
__router_old_names: "{{ query('ansible.builtin.varnames', '^openshift_hosted_router') }}"
__router_old_list: "{{ openshift_hosted_routers if 'openshift_hosted_routers' in __router_old_names else [] }}"
__router_old_edits: "{{ openshift_hosted_router_edits if 'openshift_hosted_router_edits' in __router_old_names else [] }}"

# What an entry gets unless it says otherwise.
__router_shared:
  name: router
  namespace: default
  state: "{{ router_state }}"
  domain: "{{ router_domain }}"
  verify: "{{ router_verify }}"
__router_shared_by_type:
  haproxy: "{{ __router_shared | combine({'image': router_image, 'version': router_version}) }}"
  traefik: "{{ __router_shared }}"
__router_types: "{{ router_instances | map(attribute='type', default='') | map('default', 'haproxy', true) | list }}"
__router_entries: >-
  {{ __router_types | map('extract', __router_shared_by_type)
     | zip(router_instances, [{'edits': router_edits}] * router_instances | length)
     | map('combine', list_merge='append_rp') | list }}
__router_entries_without_secrets: "{{ __router_entries | map('combine', {'certificate': none, 'stats_password': none}) | list }}"

# Tasks loop over positions, since Ansible prints the item of a failed loop, keys and all.
__router_positions: "{{ range(router_instances | length) | list }}"
# Null means unset. Left in, ansible-core 2.18 would turn it into empty text.
__router_entry: "{{ dict(__router_entries[__router_position].items() | rejectattr('1', 'none')) }}"
# In a list from OpenShift 3, a router with no selector is meant to serve every Route.
__router_serves_all: >-
  {{ __router_types[__router_position] == 'haproxy' and not __router_entry.get('route_labels')
     and router_instances == (__router_old_list | from_yaml if __router_old_list is string else __router_old_list) }}
__router_certificate: "{{ __router_entry.get('certificate') or {} }}"
__router_files: >-
  {{ __router_certificate | dict2items | selectattr('key', 'match', '.*file$') | selectattr('value') | map(attribute='key') | list }}
__router_paths: >-
  {{ [__router_base | default('')] | product(__router_files | map('extract', __router_certificate) | map('expanduser')) | map('path_join') | list }}

---
# meta/argument_specs.yml describes these.
operator_state: present
operator_wait: true
operator_wait_timeout: 600
operator_grace: 30
operator_rollback: true
operator_force_conflicts: false
operator_delete_custom_resources: false
operator_allow_deleting: []
operator_allow_replacing: []

---
# meta/argument_specs.yml describes these. An INI inventory gives text for a list written as JSON.
router_instances: "{{ __router_old_list | from_yaml if __router_old_list is string else __router_old_list }}"
router_edits: "{{ __router_old_edits | from_yaml if __router_old_edits is string else __router_old_edits }}"
router_image: quay.io/openshift/origin-${component}:${version}
router_version: "{{ openshift_image_tag | default('') }}"
router_domain: "{{ openshift_master_default_subdomain | default('') }}"
router_state: present
router_wait: true
router_wait_timeout: 600
router_grace: 30
router_trial: true
router_verify: false
router_rollback: true
router_check_capacity: true
router_force_conflicts: false

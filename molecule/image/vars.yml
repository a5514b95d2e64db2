---
scenario_image: "{{ lookup('ansible.builtin.env', 'MOLECULE_OPERATOR_IMAGE') }}"
operator_instances:
  - name: reports
    src: "{{ playbook_dir }}/operator/config"
    images:
      controller: "{{ scenario_image }}"

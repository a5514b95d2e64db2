---
scenario_image: "{{ lookup('ansible.builtin.env', 'MOLECULE_OPERATOR_IMAGE') }}"
operator_instances:
  - name: gadgets
    src: "{{ playbook_dir }}/manifests"
    images:
      controller: "{{ scenario_image or 'localhost/gadget-operator:1' }}"

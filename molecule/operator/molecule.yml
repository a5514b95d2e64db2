---
# Installs an operator with the role, checks it and removes it. See ../common/inventory.yml for the
# cluster. Set MOLECULE_OPERATOR_IMAGE to an image that keeps running to wait for a real pod.
prerun: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/../common/inventory.yml
  playbooks:
    create: ../common/create.yml
    destroy: ../common/destroy.yml
scenario:
  test_sequence: [create, converge, idempotence, verify, cleanup, destroy]

---
# Deploys a router with the role, checks it and removes it. See ../common/inventory.yml for
# the cluster. Set MOLECULE_ROUTER_IMAGE to a router's image to wait for real pods and requests.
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

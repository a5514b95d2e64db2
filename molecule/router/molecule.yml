---
# Deploys a router with the role, checks it and removes it. See ../shared/inventory.yml for
# the cluster. Set MOLECULE_ROUTER_IMAGE to a router's image to wait for real pods and requests.
prerun: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/../shared/inventory.yml
  playbooks:
    create: ../shared/create.yml
    destroy: ../shared/destroy.yml
scenario:
  test_sequence: [create, converge, idempotence, verify, cleanup, destroy]

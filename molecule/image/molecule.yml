---
# Installs an operator that was built from Trimtab's image, and has it reconcile a resource. This
# needs real pods: build ./operator, and set MOLECULE_OPERATOR_IMAGE and MOLECULE_KUBECONFIG.
prerun: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/../common/inventory.yml
scenario:
  test_sequence: [converge, idempotence, verify, cleanup]

---
# Scenarios run on a sandbox of their own, or on the cluster that MOLECULE_KUBECONFIG names. They
# never fall back on KUBECONFIG, which may well point at production.
all:
  hosts:
    localhost:
      ansible_connection: local
      ansible_python_interpreter: "{{ ansible_playbook_python }}"
      scenario_sandbox: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/sandbox"
      scenario_uses_sandbox: "{{ not lookup('ansible.builtin.env', 'MOLECULE_KUBECONFIG') }}"
      scenario_kubeconfig: "{{ lookup('ansible.builtin.env', 'MOLECULE_KUBECONFIG') or scenario_sandbox ~ '/kubeconfig' }}"

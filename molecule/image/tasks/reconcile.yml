---
- name: Create a resource, and wait until its run has succeeded
  kubernetes.core.k8s:
    definition:
      apiVersion: test.trimtab.example/v1
      kind: Report
      metadata:
        name: user-{{ scenario_uid }}
        namespace: report-system
    wait: true
    wait_condition: {type: Successful, status: "True"}
    wait_sleep: 1
    wait_timeout: 180

- name: Read what the run wrote
  kubernetes.core.k8s_info:
    kind: Secret
    name: user-{{ scenario_uid }}
    namespace: report-system
  register: written

- name: Expect an owned object, from a run with the service account's rights and no more
  ansible.builtin.assert:
    that:
      - secret.metadata.ownerReferences[0].kind == 'Report'
      - secret.data.user | b64decode == scenario_uid ~ ':0'
      - secret.data.answer | b64decode is search('report-system:report-operator.* cannot list')
  vars:
    secret: "{{ written.resources[0] }}"

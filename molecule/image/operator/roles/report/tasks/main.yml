---
- name: Try something that the scaffold's rights do not allow
  kubernetes.core.k8s_info:
    kind: Service
    namespace: "{{ ansible_operator_meta.namespace }}"
  register: report_services
  failed_when: false

- name: Write down who ran, and how the API server answered
  kubernetes.core.k8s:
    definition:
      apiVersion: v1
      kind: Secret
      metadata:
        name: "{{ ansible_operator_meta.name }}"
        namespace: "{{ ansible_operator_meta.namespace }}"
      data:
        user: "{{ lookup('ansible.builtin.pipe', 'echo $(id -u):$(id -g)') | b64encode }}"
        answer: "{{ report_services.msg | default('allowed') | b64encode }}"

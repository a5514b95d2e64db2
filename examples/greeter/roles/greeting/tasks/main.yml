---
- name: Choose the word
  block:
    - name: Look up the language
      ansible.builtin.set_fact:
        greeting_word: "{{ greeting_words[greeting_language] }}"
  rescue:
    - name: Fall back to English
      ansible.builtin.set_fact:
        greeting_word: "{{ greeting_words.English }}"

- name: Publish the greeting
  trimtab.k8s.resources:
    namespace: "{{ ansible_operator_meta.namespace }}"
    force_conflicts: true
    definition:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: "{{ ansible_operator_meta.name }}"
      data:
        word: "{{ greeting_word }}"

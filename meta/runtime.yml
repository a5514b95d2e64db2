---
requires_ansible: ">=2.18.0"
action_groups:
  k8s: # the modules that take the connection options
    - event
    - info
    - operator
    - resources
    - rollout
    - router
    - status

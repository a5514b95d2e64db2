---
scenario_image: "{{ lookup('ansible.builtin.env', 'MOLECULE_ROUTER_IMAGE') }}"
router_image: "{{ scenario_image or 'localhost/router:4.22' }}"
router_wait: "{{ scenario_image | length > 0 }}"
router_verify: true
# Unusual ports and a shard of its own keep it out of the way on a cluster that is in use.
router_instances:
  - name: molecule
    namespace: molecule-routers
    replicas: 1
    ports: ["18080:18080", "18443:18443"]
    stats_port: 11936
    route_labels: shard=molecule
    edits:
      - {action: put, key: spec.strategy.rollingParams.timeoutSeconds, value: 300}

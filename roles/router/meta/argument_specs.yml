---
argument_specs:
  main:
    short_description: Deploy HAProxy and Traefik routers from a list
    description:
      - Checks the whole list, then deploys each router with M(trimtab.k8s.router), and stops at the
        first that fails. The results are in C(router_result.results).
      - It also reads the C(openshift_hosted_routers) list of an OpenShift 3 inventory.
      - Name the cluster with C(K8S_AUTH_*) variables, or with C(module_defaults) for C(group/trimtab.k8s.k8s).
    options:
      router_instances:
        description:
          - The routers. M(trimtab.k8s.router) describes the keys of an entry in full.
          - Defaults to C(openshift_hosted_routers).
        type: list
        elements: dict
        options:
          type: {type: str, choices: [haproxy, traefik], description: The program. Defaults to V(haproxy).}
          name: {type: str, description: The name of the router. Defaults to V(router).}
          namespace: {type: str, description: Its namespace. Defaults to V(default).}
          state: {type: str, choices: [present, absent], description: Overrides O(router_state).}
          service_account: {type: str, description: The account that it runs as.}
          serviceaccount: {type: str, description: The old name of C(service_account).}
          image: {type: str, description: Overrides O(router_image).}
          images: {type: str, description: The old name of C(image).}
          version: {type: raw, description: Overrides O(router_version).}
          domain: {type: str, description: Overrides O(router_domain).}
          replicas: {type: int, description: The number of pods. Defaults to one per selected node.}
          selector: {type: raw, description: The labels of the nodes to run on.}
          tolerations: {type: list, elements: dict, description: The tolerations of the pods.}
          host_network: {type: bool, description: Whether the pods use the network of their nodes.}
          ports: {type: list, elements: raw, description: "Container ports, or C(container:host)."}
          stats_port: {type: int, description: The port for metrics and health checks.}
          stats_username: {type: str, description: The user name for metrics.}
          stats_password: {type: str, description: The password for metrics.}
          service_type: {type: str, description: The type of the Service.}
          certificate: {type: dict, description: "The default certificate: C(certfile), C(keyfile) and C(cafile)."}
          route_labels: {type: raw, description: "Selects the Routes to serve. V(*) means all, on purpose."}
          namespace_labels: {type: raw, description: Selects the namespaces to serve.}
          extended_validation: {type: bool, description: Whether the certificates of Routes are checked.}
          gateway_api: {type: bool, description: Whether Traefik also serves Gateway API.}
          args: {type: list, elements: str, description: More flags for Traefik.}
          env: {type: dict, description: More environment variables.}
          edits: {type: list, elements: dict, description: Changes to the generated Deployment.}
          verify: {type: bool, description: Overrides O(router_verify).}
          verify_url: {type: str, description: An address through which to prove the router.}
      router_edits:
        description: Edits for every router, made after its own. Defaults to C(openshift_hosted_router_edits).
        type: list
        elements: dict
      router_image:
        description: The image of V(haproxy) entries that name none.
        type: str
        default: quay.io/openshift/origin-${component}:${version}
      router_version:
        description: The text that replaces C(${version}) in the image of a V(haproxy) entry. Defaults to C(openshift_image_tag).
        type: raw
      router_domain:
        description: The domain of the Routes. Defaults to C(openshift_master_default_subdomain).
        type: str
      router_state:
        description: Whether the routers should exist.
        type: str
        choices: [present, absent]
        default: present
      router_wait:
        description: Whether to wait for each router.
        type: bool
        default: true
      router_wait_timeout:
        description: The longest wait for one router, in seconds.
        type: int
        default: 600
      router_grace:
        description: Seconds for which trouble that may pass is tolerated.
        type: int
        default: 30
      router_trial:
        description: Whether to prove an update in one pod that gets no traffic, before it is written.
        type: bool
        default: true
      router_verify:
        description: Whether to prove each router with a real request.
        type: bool
        default: false
      router_rollback:
        description: Whether to undo an update that fails.
        type: bool
        default: true
      router_check_capacity:
        description: Whether to refuse a router for which the nodes have no room.
        type: bool
        default: true
      router_force_conflicts:
        description: Whether to take over fields that another manager has set.
        type: bool
        default: false

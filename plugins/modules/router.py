#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Deploys OpenShift's HAProxy router, or Traefik. The work is in module_utils/_router."""

from __future__ import annotations

DOCUMENTATION = r"""
module: router
short_description: Deploy a router for Routes, Ingress or Gateway API
version_added: 0.1.0
author: The Trimtab maintainers (!UNKNOWN)
description:
  - Manages one router with its account, rights, default certificate, metrics, Service and
    disruption budget. A missing namespace is created, and so is a missing Route CRD.
  - Before any write it works out which process binds which port, in the pod and on its nodes, and
    whether the nodes have room for the replicas. It refuses what cannot work.
  - An update is first proved in one trial pod that gets no traffic.
  - A doomed rollout fails early with its cause, as in M(trimtab.k8s.rollout), and so does an error
    of configuration in the log of a pod that keeps running.
extends_documentation_fragment:
  - trimtab.k8s.attributes
  - trimtab.k8s.connection
  - trimtab.k8s.waiting
requirements:
  - cryptography >= 42
options:
  type:
    description:
      - V(haproxy) is OpenShift's router, which serves Routes on OpenShift or plain Kubernetes.
      - V(traefik) is Traefik 3, which serves Ingress, and Gateway API with O(gateway_api).
      - An option that the type cannot honour is refused. A router's type cannot change.
    type: str
    choices: [haproxy, traefik]
    default: haproxy
  name:
    description:
      - Names the Deployment and the Service. Pods are labelled C(router=<name>).
      - For V(traefik) it also names the IngressClass, the GatewayClass and the Gateway.
    type: str
    default: router
  namespace:
    description: The namespace of the router.
    type: str
    default: default
  state:
    description:
      - V(absent) deletes what this module made for the router, and keeps the namespace, the Route
        CRD and an account that another Deployment uses.
    type: str
    choices: [present, absent]
    default: present
  service_account:
    description: The account that the router runs as, created if missing. Defaults to O(name).
    type: str
    aliases: [serviceaccount]
  image:
    description:
      - The router's image. V(haproxy) requires it unless O(state=absent). For V(traefik) it
        defaults to C(docker.io/library/traefik:${version}).
      - C(${component}) stands for C(haproxy-router) or C(traefik), and C(${version}) for
        O(version).
      - A tag such as C(v3.11) or C(4.9) selects the ports, probes and rights of that release. Any
        other tag counts as a current router.
    type: str
    aliases: [images]
  version:
    description:
      - The text that replaces C(${version}) in O(image). A number is refused.
      - For V(traefik) it defaults to C(v3.7.1).
    type: raw
  replicas:
    description: The number of pods. Defaults to the number of selected nodes, or 1.
    type: int
  selector:
    description: The labels of the nodes to run on, as a dictionary or as C(key=value,key=value).
    type: raw
  tolerations:
    description: The tolerations of the pods.
    type: list
    elements: dict
  host_network:
    description: Whether the pods use the network of their nodes.
    type: bool
    default: true
  ports:
    description:
      - Each is a container port, or C(container:host) in quotes, and may end in C(/udp).
      - The router listens for HTTP on 80 and for HTTPS on 443 if they are listed, and otherwise on
        the other TCP ports, in that order.
    type: list
    elements: raw
    default: [80, 443]
  stats_port:
    description:
      - The port for metrics and health checks.
      - V(0) turns metrics off, and HAProxy then answers health checks on port 1936. V(traefik)
        refuses it.
    type: int
    default: 1936
  stats_username:
    description: For V(haproxy), the user name for metrics. Defaults to the one in use, or C(admin).
    type: str
  stats_password:
    description:
      - For V(haproxy), the password for metrics. Defaults to the one in use, or a random one.
      - Both are kept in the Secret C(<name>-stats). One that someone else made is only read.
      - Send them over HTTPS, which the stats port serves with the default certificate.
    type: str
  service_type:
    description: Unless it is V(ClusterIP), the stats port moves to the Service C(<name>-stats).
    type: str
    choices: [ClusterIP, NodePort, LoadBalancer]
    default: ClusterIP
  domain:
    description:
      - The domain of a generated certificate.
      - For V(haproxy) from 4.11, also that of Routes that give only a subdomain.
    type: str
  certificate:
    description:
      - The default certificate, in PEM form. It must match its key and its chain, and must not
        have expired. A weak key is refused, and so is SHA-1 anywhere but on a root.
      - Files are read on the host that runs the module.
      - Without it the Secret C(<name>-certs) is kept. If there is none, a self-signed certificate
        is generated, and a run in its last 30 days renews it.
    type: dict
    suboptions:
      certfile:
        description: A file with the certificate, and perhaps its chain.
        type: path
      keyfile:
        description: A file with the private key, which must have no passphrase.
        type: path
      cafile:
        description: A file with more certificates of the chain.
        type: path
      cert:
        description: The text of the certificate, instead of a file.
        type: str
      key:
        description: The text of the key, instead of a file.
        type: str
      ca:
        description: The text of the chain, instead of a file.
        type: str
  route_labels:
    description:
      - For V(haproxy), serve only the Routes that this selector, or dictionary of labels, selects.
      - V(*) says that every Route is meant, those of other routers too. An empty value is refused,
        and so is none at all if a router in O(alongside) has one. A run that would open such an
        omission with a running router is refused too, if they share a namespace or a Route.
    type: raw
  namespace_labels:
    description: Like O(route_labels), for the labels of the Routes' namespaces.
    type: raw
  extended_validation:
    description: For V(haproxy), V(false) admits Routes without checking their certificates.
    type: bool
  gateway_api:
    description:
      - For V(traefik), V(true) also serves Gateway API, with a GatewayClass and a Gateway.
      - The cluster must have the CRDs.
    type: bool
  args:
    description:
      - For V(traefik), more flags, such as C(--accesslog=true). They override the generated ones.
    type: list
    elements: str
  env:
    description:
      - More environment variables for the router. They override those of other options.
      - A known variable with a bad value is refused. So are, for V(traefik), C(TRAEFIK_*) and
        HAProxy's variables, which would have no effect.
    type: dict
  edits:
    description:
      - Changes to the generated Deployment, made in order. Each has an C(action) (C(put),
        C(append) or C(update)), a C(key) such as C(spec.template.spec.priorityClassName), and a
        C(value). An update of a list may have an C(index) or a C(curr_value).
      - Keys of a DeploymentConfig are translated, dropped or refused. See RV(edits).
    type: list
    elements: dict
  alongside:
    description:
      - The options of other routers that are about to be deployed or removed. Ports and room are
        checked as if that had happened.
      - The role uses it to check a whole list before it writes anything. Leave secrets out of it.
    type: list
    elements: dict
  check_capacity:
    description: With V(false), a lack of room is only a warning, as when an autoscaler adds nodes.
    type: bool
    default: true
  force_conflicts:
    description:
      - Whether to take over fields that another manager, such as C(kubectl), has set, and objects
        of the router's names that someone else made.
    type: bool
    default: false
  wait:
    description:
      - Whether to wait until the router is ready, or its pods are gone. V(false) also skips
        O(trial).
    type: bool
    default: true
  timeout:
    description:
      - Seconds that the rollout may take. A trial and a rollback may each take as long again.
    default: 600
  trial:
    description:
      - Whether to prove new pods or a new certificate in one pod that gets no traffic, before
        anything is written to a router that is available.
      - It needs room for one more pod, and the right to manage Jobs in the namespace.
    type: bool
    default: true
  verify:
    description:
      - After waiting, send a request through each ready pod, by way of the API server's proxy.
      - It asks for the Route or Ingress C(<name>-canary), which leads to the router's own health
        check.
    type: bool
    default: false
  verify_url:
    description:
      - Send the request to this C(http://) address instead, such as that of the load balancer.
      - It turns O(verify) on.
    type: str
  rollback:
    description:
      - Whether to undo an update that does not become ready or fails O(verify), if the router was
        available before. The task fails either way.
    type: bool
    default: true
seealso:
  - module: trimtab.k8s.rollout
"""

EXAMPLES = r"""
- name: Run a router on every infrastructure node, and prove that it serves
  trimtab.k8s.router:
    namespace: ingress
    image: quay.io/openshift/origin-haproxy-router:4.22
    selector: region=infra
    domain: apps.example.com
    route_labels: audience!=internal
    verify: true

- name: Run a second router for internal Routes, behind a load balancer
  trimtab.k8s.router:
    name: internal
    namespace: ingress
    image: quay.io/openshift/origin-haproxy-router:4.22
    replicas: 2
    host_network: false
    service_type: LoadBalancer
    route_labels: {audience: internal}
    env: {ROUTER_THREADS: 4}
    edits:
      - action: put
        key: spec.template.spec.containers[0].resources.requests.memory
        value: 512Mi

- name: Serve Ingress and Gateway API, with the class "edge"
  trimtab.k8s.router:
    type: traefik
    name: edge
    namespace: ingress
    replicas: 2
    host_network: false
    service_type: LoadBalancer
    gateway_api: true

- name: Remove a router
  trimtab.k8s.router:
    name: internal
    namespace: ingress
    state: absent
"""

RETURN = r"""
objects:
  description: Each object, with its C(action) and a JSON Patch in C(patch).
  returned: when objects were compared
  type: list
  elements: dict
replicas:
  description: The number of replicas.
  returned: when O(state=present)
  type: int
listeners:
  description: Which process of the pod binds which port, and the setting that moves it.
  returned: when O(state=present)
  type: list
  elements: dict
  sample: [{port: 80, process: HAProxy, purpose: HTTP, setting: ROUTER_SERVICE_HTTP_PORT}]
edits:
  description: What became of each edit. The C(outcome) is C(applied), C(translated) or C(dropped).
  returned: when O(state=present)
  type: list
  elements: dict
  sample:
    - key: spec.strategy.type
      outcome: translated
      message: "translated put spec.strategy.type: now spec.strategy.type = RollingUpdate"
trial:
  description:
    - Whether the trial pod C(passed), and if so whether it was C(judged_by) a C(request), its
      C(log),
      or, where that may not be read, its C(readiness). Without a request, C(reason) says why.
  returned: when an update was tried
  type: dict
  sample: {passed: true, pod: router-trial-5f1c2a-x7k2p, judged_by: request, seconds: 9.4}
routes:
  description: The C(reencrypt) Routes that the update would have cut off.
  returned: when it was refused for that
  type: list
  elements: str
verified:
  description: The requests that were answered.
  returned: when O(verify=true)
  type: list
  elements: dict
  sample: [{target: "http://lb.example.com", host: router.default.canary.invalid, status: 200}]
kept:
  description: The objects that were not deleted, each with its C(reason).
  returned: when an object is marked as to be kept, or would take data with it
  type: list
  elements: dict
unverified:
  description: What passed the wait unjudged, as M(trimtab.k8s.rollout) returns it.
  returned: unless the input was refused
  type: list
  elements: dict
diagnoses:
  description:
    - Why the trial or the rollout failed, as M(trimtab.k8s.rollout) returns it.
    - The C(cause) C(config_error) comes with the C(setting) at fault, or null if that is not known.
      An unknown cause has an empty C(remedy).
  returned: when the router did not come up
  type: list
  elements: dict
rolled_back:
  description: Whether the update was undone and the earlier router is ready again.
  returned: when the router did not come up
  type: bool
"""

from ..module_utils._router.deploy import ensure_router
from ..module_utils._router.options import OPTIONS
from ..module_utils._task.module import run_module


def main() -> None:
    run_module(ensure_router, OPTIONS)


if __name__ == "__main__":
    main()

"""Stands in for a scheduler, a kubelet, a volume provisioner and a load balancer.

It writes what they would report, and runs no container. The real controllers do the rest.
"""

NODE = "sandbox"

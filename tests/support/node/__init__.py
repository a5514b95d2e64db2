"""A real single-node Kubernetes, with a kubelet and containerd, in namespaces of its own.

`node.Node` starts `keeper`, which starts `init` as PID 1 of the namespaces, which starts the
daemons that `plan` describes. docs/real-node.md says what the node can and cannot do.
"""

BUSYBOX = "localhost/busybox:1"  # always on the node; it sleeps unless given a command

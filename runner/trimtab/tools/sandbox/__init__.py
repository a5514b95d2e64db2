"""A real Kubernetes control plane on loopback, for tests and demonstrations."""

from trimtab.tools.sandbox.lifecycle import Sandbox, default_directory

__all__ = ["Sandbox", "default_directory"]

"""One reconcile: read the resource, play its role, and write down the verdict."""

"""One reconcile: read the resource, have its role played, and write down the verdict."""

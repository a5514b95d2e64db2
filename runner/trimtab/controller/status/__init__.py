"""What the runner writes on a resource: conditions, the finalizer and Events."""

"""Lets people see a resource's runs, whichever replica played them. Nothing here is needed to run.

The `journal` follows runs and leaves `records` beside their artifacts. The `server` streams both to
callers who bring `proofs`, or passes on the stream of one of its `peers`. Replicas and viewers find
each other in the `roster`, which each `heartbeat` writes to. `viewer` is the other end, used by
`trimtab logs` and `trimtab why`, and never loaded by the runner.
"""

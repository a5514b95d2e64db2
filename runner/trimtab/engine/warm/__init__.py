"""The warm engine: each run is `ansible-playbook`, forked from a process that has imported it.

Only the fork server imports this package. `boot` loads Ansible, `recording` and `play` run a job,
and each file in `accelerators` removes one cost and says why that changes nothing.
"""

"""What the runner shows of itself: logs, Ansible's output, Events, metrics and probes."""

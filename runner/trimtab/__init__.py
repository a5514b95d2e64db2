"""Turn Ansible roles into a Kubernetes operator."""

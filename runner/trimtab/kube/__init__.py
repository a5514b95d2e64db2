"""The runner's own client for the Kubernetes API. Every wait in it has a deadline."""

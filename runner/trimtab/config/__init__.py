"""What the user tells the runner: flags, environment variables and `watches.yaml`."""

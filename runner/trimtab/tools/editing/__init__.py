"""Writes into a user's project: YAML that keeps the rest of its file, and all files or none."""

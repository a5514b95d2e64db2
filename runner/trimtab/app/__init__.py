"""Puts the parts together, keeps them running, and takes them down in order."""

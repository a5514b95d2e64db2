"""Builds the runner's parts and puts them under the supervisor, one job to a file."""

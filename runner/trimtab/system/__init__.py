"""The machine beneath the runner: processes, private files and certificates."""

"""The API server as runs see it. Through it the runner learns what each run reads and writes."""

"""Decides whether a change is a reason to run, and records that reason. No I/O."""

"""`skipUnchanged`: passes over a resource whose last run would only be repeated.

Start at `skipper.py`.
"""

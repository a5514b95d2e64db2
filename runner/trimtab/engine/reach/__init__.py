"""Sees, inside a play, what its tasks go by besides the Kubernetes API, and can refuse a call.

`model/reach` decides. Both engines install `hooks` before the playbook is read.
"""

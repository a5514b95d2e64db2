"""Settles the names that both a resource's spec and Ansible lay claim to.

Only `known` may be imported outside a play's process.
"""

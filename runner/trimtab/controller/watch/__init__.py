"""Follows the cluster: the resources to reconcile, and the objects that they depend on."""

"""Decides which replica may run which resources, through Leases."""

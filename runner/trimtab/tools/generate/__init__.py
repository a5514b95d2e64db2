"""`trimtab generate`: each CRD's spec schema, from its role's argument specs."""

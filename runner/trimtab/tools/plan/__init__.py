"""`trimtab plan`: plays a project's roles against live resources, and writes nothing."""

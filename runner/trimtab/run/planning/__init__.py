"""What a run's process does besides when it is a plan's. An operator never loads this."""

"""The process that holds the Lease, and decides what runs. Start reading at `operator`."""

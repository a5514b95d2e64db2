"""The relay's client: finds a resource's replicas, gathers their streams, and words them."""

"""What the runner shows of itself: logs, metrics and the relay. It can fail without harm."""

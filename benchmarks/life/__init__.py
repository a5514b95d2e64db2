"""Takes an operator through a whole life under each runner, and compares what they leave."""

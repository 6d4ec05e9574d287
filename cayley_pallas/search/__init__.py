"""The driver of a breadth-first search, by any method, with its checkpoints and metrics."""

"""The breadth-first driver and its results."""

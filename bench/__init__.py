"""Benchmarks, the cycle model and the tuner. They run from a checkout, and are not installed."""

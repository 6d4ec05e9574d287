"""Graphs, and how their states become keys. NumPy only: nothing here loads JAX."""

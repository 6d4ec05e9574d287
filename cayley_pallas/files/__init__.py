"""Reads the files that users bring, and writes ours. NumPy only: nothing here loads JAX."""

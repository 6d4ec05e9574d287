"""The step in plain jnp: the oracle for the kernels, and the `xla` engine.

Keys are (words, capacity) uint32 arrays with a count; what lies past the count may be
anything. Everything is sorting and elementwise work, which a TPU does far faster than
gathers and scatters. Nothing here is shared with the kernels.
"""

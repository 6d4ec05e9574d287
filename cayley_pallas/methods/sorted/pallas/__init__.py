"""The `pallas` engine: the fused kernels, compiled on a TPU and interpreted anywhere else.

Keys are ordered by their 64-bit hash alone. If two wide ones ever share one, `dedup` says so, and
the engine repeats that call comparing every word. Compiling depends only on the key width, the kind
of generators and the capacity, as generators and counts are data.
"""

"""Computational group theory, on arrays of permutations and of integer matrices.

A permutation is a row of images, and `a[b]` is a product. The modules that Numba compiles are
imported only when they are needed, so that importing the package does not load it.

Beside the `BSGS` and the oracle's chain, two more serve where a `BSGS` would be too large:
`short_base.py` has Schreier trees, for many points, and `matrix_chain.py` has matrices as
transversals.
"""

"""The bitmap on the cores of the host, compiled by Numba.

A block that gains few states has them as a list, which the next sweep pushes along the routes one
by one. If the layers are only counted and memory allows, each block has two homes, and a sweep
writes the grown block to the spare one. Otherwise the layer is written to pages, and added to the
ball in a second pass.
"""

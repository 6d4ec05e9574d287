"""The step as Pallas kernels for TPU. docs/kernels.md explains how they fit together.

Keys are (words, squares, lanes, lanes) uint32 arrays in HBM, in row-major order. Every kernel
streams them through VMEM one tile at a time. An operation has up to three layers: a function
on one tile, a kernel body that streams tiles through it, and a jitted wrapper.
"""

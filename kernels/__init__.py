"""The sorted step and the bitmap's sweep as Pallas kernels for TPU. See docs/kernels.md.

Keys are (words, squares, lanes, lanes) uint32 arrays in HBM, in row-major order. A *plane* is one
word of every key, and a *tile* the few squares that a kernel takes into VMEM at once. An operation
has up to three layers: a function on one tile, a kernel body that streams them, and a jitted call.

For the interpreter's sake, prefer strided loads to strided stores, which it turns into slow
scatters. If a loop reads and writes one array in HBM, make the write depend on the read, or it
copies the array on every trip.
"""

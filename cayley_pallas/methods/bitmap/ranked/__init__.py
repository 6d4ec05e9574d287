"""A bitmap for graphs in which no whole words move: each state is ranked, and stepped by itself.

Bit i stands for the state of rank i, and a block is 256 words. Ranks stand in for a layout, so
layers, checkpoints and distance tables are shared. They are stored as these arrays:

- Strings have `positions`: all of them, in order of their orbit's least, and then ascending. With
  the fields in that order, states are ranked by their packed value, so the last position counts
  most.
- Matrices have `transversals`, which `sizes` cuts into levels. A state's rank is its choice from
  each level in mixed radix, the first counting most, and the origin is the start with the least
  key. Each level has a row of `views` for its base point: a column, a count, a divisor, and 1 if it
  is a line. That is the first so many entries of that column, in the order of `rows`, modulo the
  divisor. Columns are the origin's and then, unless that is the identity, the unit vectors. Only
  the levels of the origin's columns count for a rank.
"""

"""For tests of the sorted method and its engines, which "auto" would leave in a large search."""

from functools import partial

import cayley_pallas as cp

sorted_bfs = partial(cp.bfs, method="sorted")
sorted_layers = partial(cp.bfs_layers, method="sorted")
sorted_many = partial(cp.bfs_many, method="sorted")

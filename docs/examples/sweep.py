"""How far apart can two permutations be, if the generators are a random pair?"""

from collections import Counter
from math import factorial

import numpy as np

import cayley_pallas as cp

POINTS = 7
rng = np.random.default_rng(0)
pairs = [cp.Graph([rng.permutation(POINTS), rng.permutation(POINTS)]) for _ in range(1000)]

results = cp.bfs_many([graph.with_inverses() for graph in pairs])

whole_group = [result for result in results if result.num_states == factorial(POINTS)]
print(f"{len(whole_group)} of {len(results)} pairs generate S{POINTS}")
for diameter, count in sorted(Counter(result.diameter for result in whole_group).items()):
    print(f"diameter {diameter}: {count}")

"""Trains a predictor, and solves with it what Hamming distance cannot. Needs `learn`."""

import numpy as np

import cayley_pallas as cp
from cayley_pallas import learn

graph = cp.families.lrx(10)
learn.train(graph, steps=300, walk_length=50, hidden=(256, 128)).save("lrx10.model")
model = learn.load_model("lrx10.model", graph)

rng = np.random.default_rng(0)
for state in (rng.permutation(10) for _ in range(3)):
    print(f"{state}: the shortest path has {len(cp.shortest_path(graph, state))} moves")
    for name, predictor in [("hamming", "hamming"), ("model", model)]:
        found = cp.beam_search(graph, state, predictor=predictor, beam_width=32, max_steps=100)
        print(f"  {name}: {found}")

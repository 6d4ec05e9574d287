"""What a release was asked to store. Its files depend on these, so only add to them."""

import cayley_pallas as cp

# Three words to a key, two orbits with their own colours, and labels that are not 0..n-1.
WIDE = cp.Graph(
    {
        "turn": [*range(1, 17), 0, 17, 18, 19],
        "swäp": [1, 0, *range(2, 17), 18, 19, 17],
    },
    [*range(-8, 9), 2**40, 5, 5],
    title="two orbits",
)
SHEARS = [[[1, 1], [0, 1]], [[1, 0], [-1, 1]]]

RESULTS = {
    "permutations": (WIDE, {"max_diameter": 5, "max_layer_size_to_store": 10}),
    "modular": (cp.Graph.from_matrices(SHEARS, 3, names=["a", "b"]), {}),
    "integers": (cp.Graph.from_matrices(SHEARS, 0, [2**40, -1]), {"max_diameter": 3}),
}
CHECKPOINTS = {
    # Directed, so it keeps many layers, some of them merged into one run.
    "unfinished": (
        cp.families.lx(9).with_central_state("000011223"),
        {"max_diameter": 15, "max_layer_size_to_store": 20},
    ),
    "completed": (cp.families.pancake(5), {"max_layer_size_to_store": 20}),
}

MODEL_GRAPH = cp.families.lrx(4)
TRAINING_GRAPH = cp.families.lx(4).with_central_state("0011")
TRAINING = {
    "steps": 4,
    "hidden": (128,),
    "residual_blocks": 0,
    "per_move": False,
    "batch_size": 16,
    "walk_length": 3,
    "walks": "plain",
}

SOLVE = ["solve", "lrx", "5", "--puzzles", "puzzles.csv", "--output", "submission.csv"]

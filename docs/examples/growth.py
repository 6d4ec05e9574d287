"""Counts pancake stacks by the flips that they need, and draws the growth. Needs `plot`."""

import cayley_pallas as cp

result = cp.bfs(cp.families.pancake(10))
for flips, stacks in enumerate(result.layer_sizes):
    print(f"{flips:2} flips: {stacks:9,} stacks")
print("One of the hardest:", result.last_layer[0])

result.plot("pancake10.png")
result.to_csv("pancake10.csv")

"""All 3,674,160 states of the 2x2x2 cube on the pallas engine, with no compilation cache.

python -m bench.interpreted_cube
"""

import os

os.environ.update(JAX_PLATFORMS="cpu", JAX_ENABLE_COMPILATION_CACHE="false")

import resource
import sys
import time

import cayley_pallas as cp

# Published growth, from the data sets of CayleyPy 0.2.0 (MIT licence).
PUBLISHED = [1, 9, 54, 321, 1847, 9992, 50136, 227536, 870072, 1887748, 623800, 2644]
MOST_SECONDS, MOST_BYTES = 300, 4e9


def main() -> int:
    started = time.perf_counter()
    result = cp.bfs(cp.families.rubik_cube(2, "fixed_HTM"), engine="pallas", method="sorted")
    seconds = time.perf_counter() - started
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    print(result.layer_sizes)
    print(
        f"{seconds:.0f} s, {result.metrics['compile_seconds']:.0f} s of them compiling; "
        f"{peak / 1e9:.2f} GB at the peak"
    )
    return int(result.layer_sizes != PUBLISHED or seconds > MOST_SECONDS or peak > MOST_BYTES)


if __name__ == "__main__":
    sys.exit(main())

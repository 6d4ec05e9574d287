"""Times commands as whole processes, with an empty cache and then with a warm one.

    python -m bench.first_answer

The exit status is 1 if a small one takes 2 s with a warm cache, or more than twice as long the
first time.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from statistics import median

SMALL = [
    "bfs pancake 5",
    "bfs pancake 9",
    "bfs lrx 8",
    "bfs special_linear 2 31",
    "bfs rubik_cube 3 HTM --max-diameter 5",
    "solve pancake 8 --state 3,1,4,0,7,5,2,6",
    'solve rubik_cube 3 HTM --scramble "F R2 U L D2 B R F2 D L2"',
    "solve mathieu 11 --element (1,2,3,4,5,6,7,8,9,10,11)",
]
LARGE = "bfs pancake 13"


def seconds(command: str, cache: str) -> float:
    words = [sys.executable, "-m", "cayley_pallas", *shlex.split(command)]
    environment = {**os.environ, "CAYLEY_PALLAS_CACHE_DIR": cache}
    environment.pop("NUMBA_CACHE_DIR", None)
    started = time.perf_counter()
    subprocess.run(words, env=environment, check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> int:
    missed = False
    with tempfile.TemporaryDirectory() as warm:
        print(f"{LARGE}: {seconds(LARGE, warm):.1f} s, then {seconds(LARGE, warm):.1f} s")
        for command in SMALL:
            with tempfile.TemporaryDirectory() as empty:
                first = seconds(command, empty)
            later = median(seconds(command, warm) for _ in range(3))
            print(f"{command}: {first:.1f} s, then {later:.1f} s", flush=True)
            missed |= later >= 2 or first > 2 * later
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

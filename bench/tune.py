"""Makes the table of block sizes in kernels/block_table.py, from the cycle model.

    python -m bench.tune [--chip CHIP ...] [--flags] [--write]

For each chip and key width it tries the tile sizes, and with --flags the compiler's
options on the best of them for two words.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from bench import aot
from bench.model import searches
from bench.model.report import pallas_cycles_per_candidate
from bench.model.searches import Search
from cayley_pallas import Graph
from cayley_pallas.kernels import block_table
from cayley_pallas.kernels.config import MAX_WORDS, Config

# The most words that a row serves -> the width that it is tuned on, and the tiles to try.
# Larger tiles take over half a minute to compile.
ROWS = {2: (2, (4, 8)), 6: (5, (2, 4)), MAX_WORDS: (24, (1,))}
FLAGS = (
    ("XLA_TPU_FORCE_LP_LLO_SCHEDULER", True),
    ("XLA_TPU_MAX_VLD_LIVE_RANGE", 16),
    ("XLA_TPU_MAX_VMREG_LIVE_RANGE", 16),
)
# The options are undocumented, so one must earn its place.
_LEAST_GAIN = 1.02


def workload(words: int) -> Search:
    if words == 2:
        return searches.COXETER_12
    # The same growth, on a ring of bits of the wanted width.
    points = 32 * words
    turns = [[(i + by) % points for i in range(points)] for by in range(1, 12)]
    graph = Graph(turns, [i % 2 for i in range(points)])
    return replace(searches.COXETER_12, graph=graph)


def tune(chip: str, words: int, tile_sizes: tuple[int, ...], try_flags: bool) -> Config:
    search = workload(words)

    def cost(config: Config) -> float:
        cycles = pallas_cycles_per_candidate(search, chip, config)
        tried = f"{config.squares} squares {dict(config.compiler_flags) or ''}"
        print(f"{chip}, {words} words, {tried}: {cycles:.3f}", flush=True)
        return cycles

    configs = [Config(squares, compare_all_words=False) for squares in tile_sizes]
    if len(configs) == 1:
        return configs[0]
    least, best = min(((cost(config), config) for config in configs), key=lambda pair: pair[0])
    for flag in FLAGS if try_flags else ():
        config = replace(best, compiler_flags=(*best.compiler_flags, flag))
        if (cycles := cost(config)) * _LEAST_GAIN < least:
            least, best = cycles, config
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description="Tunes block sizes with the cycle model.")
    parser.add_argument("--chip", choices=aot.TOPOLOGIES, nargs="+", default=list(aot.TOPOLOGIES))
    parser.add_argument("--flags", action="store_true", help="try the compiler's options too")
    parser.add_argument("--write", action="store_true", help="replace the table's rows")
    options = parser.parse_args()
    table = dict(block_table.BLOCKS)
    for chip in options.chip:
        best = {
            widest: tune(chip, *row, options.flags and widest == 2) for widest, row in ROWS.items()
        }
        table[chip] = tuple((w, c.squares, c.compiler_flags) for w, c in best.items())
    lines = "".join(f'    "{chip}": {rows},\n' for chip, rows in table.items()).replace("'", '"')
    print(lines, end="")
    if options.write:
        path = Path(block_table.__file__)
        head, opening, _ = path.read_text().partition("= {\n")
        path.write_text(f"{head}{opening}{lines}}}\n")


if __name__ == "__main__":
    main()

"""Trains the 3x3x3 model that `bench.deep --model` is measured with.

    python bench/solving_recipe.py cube.model

If it is stopped, the same command resumes from `cube.model.checkpoint`.

Its design was chosen by short trainings. Features by piece shortened the paths. Symmetric images of
the walks did not, Bellman updates made them longer, and a first layer that adds up one row for each
piece was slower in XLA than the product.
"""

import argparse
import time

import cayley_pallas as cp
from cayley_pallas import learn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the file to write")
    path = parser.parse_args().model
    started = time.perf_counter()
    model = learn.train(
        cp.families.rubik_cube(3, "QTM"),
        steps=50_000,
        batch_size=1024,
        learning_rate=2e-3,
        hidden=(512, 256),
        residual_blocks=2,
        walk_length=18,
        seed=0,
        checkpoint=f"{path}.checkpoint",
        on_report=lambda report: print(report, flush=True),
    )
    model.save(path)
    print(f"{model}: {time.perf_counter() - started:.0f} s, {time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()

"""Writes the pins of a release into a new folder, with that release's own code.

    PYTHONPATH=CHECKOUT_OF_THE_RELEASE python tests/released/write.py tests/released/COMMIT

It needs the `learn` and `cayleypy` extras. The files stand for those that users have kept, so
never write a release's folder again.
"""

import contextlib
import dataclasses
import gzip
import json
import os
import sys
from pathlib import Path

import jax
import surface
from searches import CHECKPOINTS, MODEL_GRAPH, RESULTS, SOLVE, TRAINING, TRAINING_GRAPH

import cayley_pallas as cp
from cayley_pallas.cli.main import main


def write_json(name, sections):
    """One entry to a line, so that it can be read and compared."""
    texts = [
        f"{json.dumps(title)}: {{\n"
        + ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
        + "\n}"
        for title, entries in sections.items()
    ]
    Path(name).write_text("{\n" + ",\n".join(texts) + "\n}\n")


def write_searches():
    for name, (graph, options) in RESULTS.items():
        result = cp.bfs(graph, memory_limit="100MB", **options)
        result.save(f"{name}.cpr")
        result.to_json(f"{name}.json")
        result.to_csv(f"{name}.csv")
    for name, (graph, options) in CHECKPOINTS.items():
        cp.bfs(graph, checkpoint=name, **options)


def record(model, graph):
    states = cp.bfs(graph).vertices()[:6]
    history = [dataclasses.asdict(report) for report in model.history]
    return {"states": states.tolist(), "scores": model(states).tolist(), "history": history}


def stop_halfway(report):
    if report.step == TRAINING["steps"] // 2:
        raise KeyboardInterrupt


def coarse(weights):
    step = 0.75 * abs(weights).max()
    return (weights / step).round() * step + 0.0 if step else weights  # No negative zeros.


def write_models():
    model = cp.learn.train(MODEL_GRAPH, steps=3, hidden=(128, 128), batch_size=16, walk_length=4)
    # The smallest network with every kind of layer takes 200 kB. Coarse weights compress.
    model._parameters = jax.tree.map(coarse, model._parameters)
    model.save("model")
    expected = {"model": record(cp.learn.load_model("model"), MODEL_GRAPH)}
    Path("model.gz").write_bytes(gzip.compress(Path("model").read_bytes(), mtime=0))
    os.remove("model")

    with contextlib.suppress(KeyboardInterrupt):
        cp.learn.train(
            TRAINING_GRAPH, checkpoint="training.checkpoint", on_report=stop_halfway, **TRAINING
        )
    expected["training"] = record(cp.learn.train(TRAINING_GRAPH, **TRAINING), TRAINING_GRAPH)
    write_json("predictions.json", expected)


def write_submission():
    rows = ["initial_state_id,initial_state", '0,"1,0,2,3,4"', '1,"4,2,0,3,1"', '2,"3,4,0,1,2"']
    Path("puzzles.csv").write_text("\n".join(rows) + "\n")
    assert main([*SOLVE, "--ids", "0,1"]) == 0


if __name__ == "__main__":
    os.mkdir(sys.argv[1])
    os.chdir(sys.argv[1])
    write_json("surface.json", {part: surface.describe(part) for part in surface.PARTS})
    write_searches()
    write_models()
    write_submission()

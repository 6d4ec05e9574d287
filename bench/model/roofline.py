"""The roofline picture of docs/performance.md."""

from pathlib import Path
from typing import Any

import numpy as np


def draw_roofline(rows: list[dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    # Work is counted in cycles of full vector slots, so the roof is 100%.
    ridge = 1024 / rows[0]["hbm_bytes_per_cycle"]
    intensity = np.array([0, ridge, 4 * ridge])
    axes.plot(intensity, 100 * np.minimum(intensity / ridge, 1), color="0.3")
    axes.annotate("HBM bound", (0.42 * ridge, 52), rotation=62, color="0.3", ha="center")
    axes.annotate("vector slots bound", (2.5 * ridge, 102), color="0.3", ha="center")
    for row, marker in zip(rows, "os^D", strict=False):
        work = row["vector_floor"]
        x = 1024 * work / row["hbm_bytes_per_candidate"]
        axes.scatter(
            x, 100 * work / row["pallas_cycles_per_candidate"], marker=marker, label=row["graph"]
        )
    axes.set(
        title=f"The step on {rows[0]['chip']}, modelled",
        xlabel="Cycles of vector work for each KiB of HBM traffic",
        ylabel="Vector slots in use (%)",
        xlim=(0, 4 * ridge),
        ylim=(0, 112),
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=110)

"""Stored bitmaps are as `methods/bitmap/saved.py` says."""

from itertools import product

import numpy as np
import pytest

import cayley_pallas as cp
from cayley_pallas.files.container import read_container
from tests.oracle import set_search

F = cp.families


@pytest.mark.parametrize("engine", ["cpu", "pallas"])
def test_a_table_can_be_read_by_its_documentation(engine, tmp_path):
    graph = F.pancake(7)
    cp.distance_table(graph, engine=engine).save(tmp_path / "table")
    stored = read_container(tmp_path / "table", "distance table", 1)
    blocks, rows, cell = (stored.arrays[name] for name in ("blocks", "rows", "cell"))
    group, base = set().union(*set_search(stored.arrays["renamings"], [range(7)])), []
    for point in range(7):
        if any(h[point] != point and all(h[b] == b for b in base) for h in group):
            base.append(point)
    element = {tuple(h[b] for b in base): np.array(h) for h in group}
    tail = np.frombuffer(stored.tail.read(0, stored.tail.size), np.uint8)
    planes = tail.view("<u4").reshape(2, -1)
    stride, found = -(-len(rows) * len(cell) // 8) * 8, {}
    for t, r, lane, bit in product(*map(range, (len(blocks), len(rows), *cell.shape[:2]))):
        w = blocks[t][element[tuple(rows[r])][element[tuple(cell[lane, bit])]]]
        low, high = planes[:, t * stride + r * len(cell) + lane] >> bit & 1
        found[tuple(np.argsort(w))] = low + 2 * high
    layers = set_search(graph.generators, [range(7)])
    assert found == {state: depth % 4 for depth, layer in enumerate(layers) for state in layer}

    x = tail.view("<u8")[:512] + np.arange(512, dtype=np.uint64) * 0x5851F42D4C957F2D
    total = ((x ^ x >> 32) * 0x2545F4914F6CDD1D).sum()
    assert stored.arrays["checksums"].view(np.uint64)[0, 0] == total

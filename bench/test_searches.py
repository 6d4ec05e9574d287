"""Whole searches, Pallas beside the jnp path: `python -m pytest bench/test_searches.py`."""

import pytest

import cayley_pallas as cp
from bench.model.searches import REPORTED, Search
from cayley_pallas.runtime.jax_devices import default_device


def checked_on_the_cpu(graph):
    sizes = cp.bfs(graph, engine="cpu", method="sorted").layer_sizes
    return Search(graph.title, graph, tuple(sizes))


SMALL = [cp.families.lrx(8), cp.families.pancake(8), cp.families.pancake(9)]
LARGE = () if default_device().platform == "cpu" else REPORTED


@pytest.mark.parametrize("path", ["pallas", "jnp"])
@pytest.mark.parametrize(
    "search", [*SMALL, *LARGE], ids=lambda s: getattr(s, "name", None) or s.title
)
def test_search(timed, benchmark, path, search):
    if isinstance(search, cp.Graph):
        search = checked_on_the_cpu(search)
    elif path == "pallas" and default_device().platform != "tpu":
        pytest.skip("too large for the interpreter")
    options = {
        "engine": "pallas" if path == "pallas" else "xla",
        "method": "sorted",
        "max_diameter": None if search.completed else len(search.frontiers),
        "progress": False,
    }
    benchmark.extra_info["graph"] = search.name
    sizes = timed(
        search.name, path, lambda: cp.bfs(search.graph, **options).layer_sizes, search.candidates
    )
    assert tuple(sizes) == search.layer_sizes

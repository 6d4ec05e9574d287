"""Published growth, and graphs built to break a packed, sorted search, on every engine."""

from itertools import product, takewhile

import pytest

import cayley_pallas as cp
from tests.oracle import as_set, shared_cases
from tests.search.hard_cases import CASES, fits_64_bits
from tests.sorted_method import sorted_bfs


def cost(case, engine):
    """Each new shape costs a compilation, so the device engines keep to few shapes."""
    if engine == "cpu" or (engine == "pallas" and case.modulo == 0):
        return "quick"
    if case.formula or len(case.generators) > 255 or len(case.sizes) > 255:
        return "exhaustive"
    if engine == "xla" and max(case.sizes) > 256:  # It compiles for each capacity,
        return "exhaustive"
    if case.modulo is None:
        return "quick" if case.bits <= 64 else "slow" if case.bits <= 96 else "exhaustive"
    if engine == "xla" and case.bits != 62:  # and for each shape of matrix.
        return "exhaustive"
    return "slow" if case.bits <= 64 else "exhaustive"


def runs():
    for case, engine in product(CASES, ("cpu", "xla", "pallas")):
        if engine == "pallas" and case.bits > 32 * 32:  # It takes at most 32 words.
            continue
        marks = () if cost(case, engine) == "quick" else getattr(pytest.mark, cost(case, engine))
        yield pytest.param(case, engine, id=f"{case.name}-{engine}", marks=marks)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_hard_case_is_what_it_claims(case):
    assert case.has(case)


@pytest.mark.parametrize(("case", "engine"), list(runs()))
def test_hard_case(case, engine):
    options = {"start_states": case.starts, "max_diameter": case.max_diameter, "engine": engine}
    if engine == "pallas" and case.modulo == 0:
        with pytest.raises(cp.InputError, match="modulus"):
            sorted_bfs(case.graph(), **options)
        return
    if case.formula:
        assert sorted_bfs(case.graph(), **options).layer_sizes == case.formula
        return

    result = sorted_bfs(case.graph(), max_layer_size_to_store=None, **options)

    layers = list(takewhile(fits_64_bits, case.layers)) if case.modulo == 0 else case.layers
    assert result.layer_sizes == [len(layer) for layer in layers]
    assert [as_set(states) for states in result.layers.values()] == layers
    ending = "completed" if case.max_diameter is None else "max_diameter"
    assert result.stop_reason == (ending if layers == case.layers else "overflow")


@pytest.mark.parametrize(
    "engine",
    ["cpu", *(pytest.param(name, marks=pytest.mark.exhaustive) for name in ("xla", "pallas"))],
)
@pytest.mark.parametrize("case", shared_cases("published", "hard", having="layer_sizes"))
def test_shared_case(case, engine):
    if "generators" in case:
        graph = cp.Graph(case["generators"], case.get("central_state"))
    else:
        graph = cp.Graph.from_matrices(case["matrices"], case["modulo"], case.get("central_state"))
    options = {name: case.get(name) for name in ("start_states", "max_diameter")}
    if engine == "pallas" and case.get("modulo") == 0:
        with pytest.raises(cp.InputError, match="modulus"):
            sorted_bfs(graph, engine=engine, **options)
        return

    result = sorted_bfs(graph, engine=engine, **options)

    if case.get("may_refuse") and result.stop_reason == "overflow":
        assert result.layer_sizes == case["layer_sizes"][: len(result.layer_sizes)]
    else:
        assert result.layer_sizes == case["layer_sizes"]
        assert result.completed or "max_diameter" in case

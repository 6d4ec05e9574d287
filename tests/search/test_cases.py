"""Published growth, and graphs built to break a packed, sorted search, on every engine."""

import pytest

import cayley_pallas as cp
from tests.oracle import shared_cases


@pytest.mark.parametrize(
    "engine", ["cpu", *(pytest.param(name, marks=pytest.mark.slow) for name in ("xla", "pallas"))]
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
            cp.bfs(graph, engine=engine, **options)
        return

    result = cp.bfs(graph, engine=engine, **options)

    if case.get("may_refuse") and result.stop_reason == "overflow":
        assert result.layer_sizes == case["layer_sizes"][: len(result.layer_sizes)]
    else:
        assert result.layer_sizes == case["layer_sizes"]
        assert result.completed or "max_diameter" in case

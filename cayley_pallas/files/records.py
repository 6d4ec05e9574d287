"""Graphs and packings as the plain data and arrays that a container stores."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from cayley_pallas.graphs import checks
from cayley_pallas.graphs.cube.facelets import are_facelet_letters
from cayley_pallas.graphs.definition import Notation
from cayley_pallas.graphs.graph import Graph, build_graph, with_notation
from cayley_pallas.graphs.packing import MatrixPacking, Packing, PermutationPacking

Record = tuple[dict[str, Any], dict[str, np.ndarray]]
_OPTIONAL = ("facelets", "rows", "rotations")  # Stored only where they are set.
_PERMUTATION_TABLES = ("labels", "orbits", "palette", "bits")


def graph_fingerprint(graph: Graph) -> str:
    """Identifies the generators, in order, and the central state; names do not count."""
    shape = [graph.modulo, graph.generators.shape, graph.central_state.tolist()]
    digest = hashlib.sha256(json.dumps(shape).encode())
    digest.update(np.ascontiguousarray(graph.generators, "<i8").data)
    return digest.hexdigest()


def graph_record(graph: Graph) -> Record:
    data: dict[str, Any] = {
        "central_state": graph.central_state.tolist(),  # Labels may be of any size.
        "names": graph.names,
        "modulo": graph.modulo,
        "title": graph.title,
    }
    if (notation := graph.notation) != Notation():
        stored = {f.name: getattr(notation, f.name) for f in fields(notation) if f.compare}
        data["notation"] = {k: v for k, v in stored.items() if v or k not in _OPTIONAL}
    return data, {"generators": graph.generators}


def graph_from_record(data: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Graph:
    graph = build_graph(
        arrays["generators"], data["central_state"], data["names"], data["modulo"], data["title"]
    )
    if (notation := data.get("notation")) is None:
        return graph
    letters = tuple(map(str, notation["letters"]))
    return with_notation(
        graph,
        first=checks.first_or_none(notation["first"]),
        letters=letters,
        inverses_added=bool(notation["inverses_added"]),
        field=checks.count_or_none(notation["field"], "field", least=2),
        facelets=bool(notation.get("facelets")) or are_facelet_letters(graph.generators, letters),
        rows=bool(notation.get("rows")),
        rotations=tuple(map(str, notation.get("rotations", ()))),
    )


def packing_record(packing: Packing) -> dict[str, Any]:
    if isinstance(packing, MatrixPacking):
        return {"state_shape": list(packing.state_shape), "modulo": packing.modulo}
    return {name: getattr(packing, name).tolist() for name in _PERMUTATION_TABLES}


def packing_from_record(data: Mapping[str, Any]) -> Packing:
    if "modulo" in data:
        return MatrixPacking(tuple(data["state_shape"]), data["modulo"])
    return PermutationPacking(*(checks.integer_array(data[n], n) for n in _PERMUTATION_TABLES))

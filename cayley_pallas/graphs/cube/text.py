"""Writes a cube's paths and states as cubers and other solvers do."""

from collections.abc import Iterable
from typing import Any

from cayley_pallas.errors import InputError
from cayley_pallas.graphs.cube.facelets import is_facelets, letters_in, write_facelets
from cayley_pallas.graphs.cube.geometry import FACES, Turn, turns_of
from cayley_pallas.graphs.cube.moves import as_held, write_path
from cayley_pallas.graphs.graph import Graph, as_graph, describe
from cayley_pallas.graphs.notation.paths import check_usual_names, read_path
from cayley_pallas.graphs.notation.reading import checked_state
from cayley_pallas.graphs.scrambles import scrambled


def cube_notation(graph: Graph, path: Iterable[int | str], *, after: Any = None) -> str:
    """A path of a cube, in any form that `apply_path` takes, in the usual notation: "R U2 F'".

    Args:
        after: A scramble. The moves are then named for the cube as that leaves it held.
    """
    graph = as_graph(graph)
    faces = FACES if after is None else scrambled(graph, graph.central_state, after).algorithm.faces
    return notation_as_held(graph, path, faces)


def notation_as_held(graph: Graph, path: Iterable[int | str], faces: str) -> str:
    """While these faces are in the places of FACES."""
    check_usual_names(turns := _cube_turns(graph), graph.names)
    return write_path(as_held(turns[move], faces) for move in read_path(graph, path))


def cube_facelets(graph: Graph, state: Any) -> str:
    """A state of a cube as one letter for each sticker, on the faces U, R, F, D, L, B."""
    graph = as_graph(graph)
    _cube_turns(graph)
    return write_facelets(graph, checked_state(graph, state, "state"))


def _cube_turns(graph: Graph) -> list[Turn]:
    if (turns := turns_of(graph.generators)) is None:
        raise InputError(
            "the usual notation and facelets are for the moves of rubik_cube, "
            f"but this graph has others ({describe(graph)})"
        )
    return turns


def are_facelets(graph: Graph, state: Any) -> bool:
    """Tells that of a cube's state that has been read."""
    typed = letters_in(graph.generators, state, "state")
    return typed is not None and is_facelets(graph, typed)

"""Programs for other systems of algebra, which are not read: how to get their generators out."""

import re
from pathlib import Path

from cayley_pallas.errors import InputError

_EACH = "j in [1..Ngens(G)]];"
# The system, its suffixes, what marks its code, and the line that prints a file that is read.
_SYSTEMS = (
    (
        "Magma",
        (),
        r"\bMatrixGroup\s*<",
        r'printf "{\"modulo\": %o, \"matrices\": %o}", #BaseRing(G), '
        f"[RowSequence(Matrix(G.j)) : {_EACH}",
    ),
    (
        "Magma",
        (".magma", ".mag", ".mgm"),
        r"\b(?:PermutationGroup|sub)\s*<|\w<[\w, ]+>\s*:=|\bSym\(\d+\)\s*[!;]",
        r'printf "{\"generators\": %o}", ' f"[[i - 1 : i in Eltseq(G.j)] : {_EACH}",
    ),
    (
        "Mathematica",
        (".wl", ".wls", ".nb"),
        r"\b(?:Cycles|PermutationGroup)\[",
        'Print[ExportString[<|"generators" -> Map[PermutationList[#, PermutationMax[G]] - 1 &, '
        'GroupGenerators[G]]|>, "JSON"]]',
    ),
    (
        "Sage",
        (".sage",),
        r"\A(?![\s\S]*sympy)[\s\S]*?(?:\b(?:Permutation|Matrix)Group\(|^sage:)",
        "print(libgap(G).GeneratorsOfGroup().String())",
    ),
)


def refuse_foreign(text: str, path: Path) -> None:
    """For a file that no reader has taken."""
    code = re.sub(r"(?m)^[ \t]*#.*", "", text)
    for system, suffixes, sign, line in _SYSTEMS:
        if path.suffix.lower() in suffixes or re.search(sign, code, re.MULTILINE):
            raise InputError(
                f"{path} is {system} code, which is not read. With its group as G, save what "
                f"{system} prints for: {line}"
            ) from None

"""GAP files that compute their generators. The values here are those of GAP 4.12.1."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cayley_pallas as cp
from cayley_pallas.files.gap.reader import parse_gap
from tests.oracle import SHARED

AB = "a := (1,2,3,4);; b := (1,2);;\n"
GENS = AB + "gens := [a, b];\n"
PRINTED_SU33 = """Group(
[
  [ [ Z(3^2), 0*Z(3), 0*Z(3) ], [ 0*Z(3), Z(3^2)^2, 0*Z(3) ],
      [ 0*Z(3), 0*Z(3), Z(3^2)^5 ] ],
  [ [ Z(3^2)^5, Z(3), Z(3)^0 ], [ Z(3), Z(3), 0*Z(3) ],
      [ Z(3)^0, 0*Z(3), 0*Z(3) ] ] ])"""


def read(text, puzzle=None):
    return parse_gap(text, "a.g", puzzle).graph


def moves(*cycles, degree=4):
    return cp.Graph.from_cycles(cycles, degree=degree).generators.tolist()


@pytest.mark.parametrize(
    ("expression", "cycles", "name"),
    [
        ("a*b", "(2,3,4)", "a_b"),
        ("b*a", "(1,3,4)", "b_a"),
        ("a^2", "(1,3)(2,4)", "a^2"),
        ("a^(2)", "(1,3)(2,4)", "a^2"),
        ("a^(0)", "()", "a^0"),
        ("a^(15)", "(1,4,3,2)", "a^15"),
        ("a^-1*b", "(1,4,3)", "a^-1_b"),
        ("Inverse(a)", "(1,4,3,2)", "a^-1"),
        ("b/a", "(2,4,3)", "b_a^-1"),
        ("b^a", "(2,3)", "b^a"),
        ("(a*b)^-(7-2*3)", "(2,4,3)", "(a_b)^-1"),
        ("a^(10^300+2)", "(1,3)(2,4)", "g0"),
        ("(1,2,3)*(3,4)", "(1,2,4,3)", "g0"),
        ("(1,2)(3,4)^(2,3)", "(1,3)(2,4)", "g0"),
        ("PermList([2,3,1,4])", "(1,2,3)", "g0"),
        ("PermList(Concatenation([4,2..2], [1..1], [3]))", "(1,4,3)", "g0"),
        ("gens[2]", "(1,2)", "b"),
    ],
)
def test_expressions_and_their_names(expression, cycles, name):
    graph = read(f"{GENS}G := Group({expression});")
    assert graph.names == (name,)
    assert graph.generators.tolist() == moves(cycles, degree=graph.generators.shape[1])


@given(st.permutations(range(7)), st.permutations(range(7)), st.integers(-30, 30))
def test_products_read_from_left_to_right(p, q, k):
    text = f"p := PermList({[i + 1 for i in p]}); q := PermList({[i + 1 for i in q]});"
    product, conjugate, power = read(f"{text} Group(p*q, p^q, p^{k})").generators.tolist()
    assert product == [q[i] for i in p]
    assert [conjugate[i] for i in q] == [q[i] for i in p]
    assert np.array_equal(np.eye(7)[power], np.linalg.matrix_power(np.eye(7)[list(p)], k))


@pytest.mark.parametrize(
    "statement",
    [
        'LoadPackage("io");',
        'labels := ["#", "x; \\" Add(gens, a);"]; c := \'"\'; d := \'#\';',
        'text := """say "; Add(gens, a);""";',
        'n := Size(Group(gens)); Print(Collected(Factors(n)), " ", -n/2^3 + 1, "\\n");',
        "Order(a*b); gens; a*b; (1,2) in Group(gens); Size(Group(a, b)) = Factorial(4);",
        "IsAbelian(Group(gens)) <> true; l := GeneratorsOfGroup(Group(gens));",
        "i := 1; i := 2;;",
    ],
)
@pytest.mark.parametrize("end", ["", "G := Group(gens);", "return [a, b];"])
def test_plain_questions_are_skipped(statement, end):
    assert read(f"{GENS}{statement}\n{end}") == cp.Graph({"a": "(1,2,3,4)", "b": "(1,2)"})


def test_a_question_may_hold_the_group():
    assert read(AB + "c := (5,6); Size(Group(a, c))").names == ("a", "c")


@pytest.mark.parametrize(
    "statement",
    [
        "P := G/Centre(G);",
        "P := G/G;",
        "H := G^b;",
        "H := Subgroup(G, [a]);",
        "H := Action(G, Combinations([1..4], 2), OnSets);",
        "H := Image(IsomorphismFpGroup(G));",
        "H := Group(a);",
        "Size(Group(a));",
        "Size(Stabilizer(G, 1));",
        "Orbit(G, [1,2], OnSets);",
        "H := Group(GeneratorsOfGroup(G)[1]);",
        "c := a^Order(b);",
        "Add(gens, a, 1);",
        'for g in gens do if Order(g) = 2 then Print("G := 1;"); fi; od;',
        "f := function(x) return Stabilizer(G, x); end;",
        "return Centre(G);",
    ],
)
def test_a_file_that_goes_on_is_refused_unless_the_group_is_named(statement):
    text = f"{GENS}G := Group(gens);\n{statement}\nSize(G);"
    with pytest.raises(cp.InputError, match=r"a.g, line 4: .*--puzzle G"):
        read(text)
    assert read(text, "G") == read(GENS)


@pytest.mark.parametrize(
    "text",
    [
        AB + "G := Group(a); S := Stabilizer(G, 1); T := Centre(S); H := Group(a, b);",
        'Read("more.g"); f := function(x) if x then return 1; fi; end;' + AB + "H := Group(a, b);",
        AB + "H := Group(a); H := Group(a, b); g := Group(b);",
        AB + "G := Group(a, b); H := G; G := Centre(G);",
        "H := SymmetricGroup(4);" + AB + "H := Group(a, b); Unheard(H",
    ],
)
def test_a_group_is_named_among_others(text):
    assert read(text, "H") == read(AB)


@pytest.mark.parametrize(
    "change",
    [
        "G := Centre(G);",
        "if Size(G) > 1 then G := Group(a); fi;",
        "for G in [Group(a)] do od;",
        "Unbind(G);",
        'Read("more.g");',
        "f := function() G := Group(a); end;\nG := Group(b); f();",
        "ip := [[1,2]]; Add(ip, Orbit(G, 3));",
    ],
)
def test_a_named_group_that_may_change_is_refused(change):
    with pytest.raises(cp.InputError, match=r"a.g, line [34]: "):
        read(f"{AB}G := Group(a, b);\n{change}", "G")


def test_a_named_group_keeps_its_colours():
    text = GENS + "ip := [[1,2]]; G := Group(gens); Size(Stabilizer(G, ip, OnTuplesSets));"
    assert read(text, "G").central_state.tolist() == [0, 0, 1, 2]


def test_the_name_must_be_that_of_a_group_or_its_generators_or_the_file():
    text = GENS + "G := Group(gens); H := Group(gens);"
    assert read(text, "A") == read(text + "others := [b]; H := Group(b);", "gens") == read(text)
    for name in "g", "b":
        with pytest.raises(cp.InputError, match=f"no group named '{name}'; it has G, H"):
            read(text, name)


@pytest.mark.parametrize(
    ("statements", "cycles"),
    [
        ("Add(gens, (2,3));", ["(1,2,3,4)", "(1,2)", "(2,3)"]),
        ("h := gens; Append(h, [(2,3)]);", ["(1,2,3,4)", "(1,2)", "(2,3)"]),
        ("h := ShallowCopy(gens); Add(h, a);", ["(1,2,3,4)", "(1,2)"]),
        ("h := [gens]; h[1][2] := (2,3);", ["(1,2,3,4)", "(2,3)"]),
        ("gens[3] := a*b;", ["(1,2,3,4)", "(1,2)", "(2,3,4)"]),
        ("a := a^2; gens := [a, gens[1]];", ["(1,3)(2,4)", "(1,2,3,4)"]),
        ("G := Group(gens); Add(gens, a); quit;", ["(1,2,3,4)", "(1,2)"]),
        ("H := Group(b); return Group(a);", ["(1,2,3,4)"]),
    ],
)
def test_changes_that_are_understood(statements, cycles):
    assert read(f"{GENS}{statements}\nG := Group(gens);").generators.tolist() == moves(*cycles)


@pytest.mark.parametrize(
    ("before", "change"),
    [
        ("", "Remove(gens);"),
        ("", "Print(Remove(gens));"),
        ("", "Add(gens, a, 1);"),
        ("", "Add(gens, Random(Group(gens)));"),
        ("", "gens{[1]} := [b];"),
        ("", "Unbind(gens[2]);"),
        ("", "Unbind(gens);"),
        ("", "Unheard(gens);"),
        ("", "gens := Filtered(gens, g -> Order(g) = 2);"),
        ("", "for i in [2..3] do Add(gens, a^i); od;"),
        ("", "for gens in [[a]] do od;"),
        ("", "if Order(a) = 4 then gens := [b]; fi;"),
        ("", 'Read("more.g");'),
        ("", 'EvalString("Remove(gens)");'),
        ("", "x := function() Remove(gens); return 1; end();"),
        ("", "[gens][1][1] := b;"),
        ("gens;", "Remove(last);"),
        ("h := [[gens]];", "Sort(h[1][1]);"),
        ("r := rec(g := gens);", "Remove(r.g);"),
        ("r := rec(g := gens);", "r.g[1] := b;"),
        ("for h in [gens] do od;", "Add(h, b);"),
        ("f := function(l) l[1] := b; end;", "f(gens);"),
        ("f := function() gens := [b]; end; g := function() f(); end;", "Print(g());"),
        ("f := function() return gens; end; h := f();", "Add(h, b);"),
        ("f := Remove;", "Print(List([gens], f));"),
        ("r := rec(); r.f := function() gens := [b]; end;", "r.f();"),
        ("Add := function(l, x) Remove(l); end;", "Add(gens, a);"),
    ],
)
@pytest.mark.parametrize("puzzle", [None, "G"])
def test_any_other_change_is_refused_by_its_line(before, change, puzzle):
    with pytest.raises(cp.InputError, match=f"a.g, line {'[34]' if before else 4}: "):
        read(f"{GENS}{before}\n{change}\nG := Group(gens);", puzzle)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("G := Group(a, b); G := DerivedSubgroup(G);", r"DerivedSubgroup\(...\) is not evaluated"),
        ("G := Subgroup(SymmetricGroup(4), [a]);", r"write the group out as G := Group"),
        ("c := Random(SymmetricGroup(4));", "Random"),
        ("G := Group(a); H := Group(a, c);", "c is not defined"),
        ("G := Group(a); ip := Orbits(G);", "Orbits"),
        (
            "gens := []; for i in [1..2] do Add(gens, a^i); od;",
            "loops, conditions and functions are not run",
        ),
        ("G := Group(a^b^a);", r"write \(a\^b\)\^c"),
        ("G := Group(a^(1/2));", "fractions"),
        ("G := Group(2*a);", "a number can multiply only"),
        ("G := Group(PermList([0,1]));", "each of 1 to n once"),
        ("l := [a]; G := Group(l[0]);", "items 1 to 1"),
        ("G := Group([a], b);", "only the identity"),
        ("G := Group(a) Size(G);", "found 'Size"),
        ("x := Order(a) c := (2,3);", "expected the ;"),
        ("G := Group(a^Order(b));", "answers to questions"),
        ('Print("open);', "string is never closed"),
        ("fi;", "found 'fi;"),
        ("m := [[Z(5)]];", "both permutations and matrices"),
        ("Group([[Z(6)]])", "no field has 6 elements"),
        ("Group([[Z(4)]], [[Z(9)]])", r"both GF\(4\) and GF\(9\)"),
        ("Group([[Z(4)]], [[1]])", "only some matrices"),
        ("Group([[1]], [[1,0],[0,1]])", "same size"),
        ("Group([[1,0],[1]])", "square"),
        ("Group([[2]]^-1)", "no inverse"),
        ("Group(a, [[1]])", "all be permutations"),
        ("G := Group([[1]]); ip := [[1]];", "generators are matrices"),
    ],
)
def test_an_error_names_the_line_and_the_cause(text, cause):
    with pytest.raises(cp.InputError, match=f"a.g, line 2: .*{cause}"):
        read(AB + text)


def chain(first, step, length=100):
    steps = "".join(f"x := {step};" for _ in range(length))
    return f"x := {first}; {steps}"


@pytest.mark.parametrize(
    "text",
    [
        "Group((1,2,3)^(10^(10^10)))",
        "Group((1,999999)^(10^100))",
        "Group([[2,1],[1,1]]^1000)",
        "Group(IdentityMat(10^6))",
        "Group([[Z(2^61-1)]])",
        "Group([[Z(2,10^9)]])",
        chain("2", "x*x") + "Group((1,2)^x)",
        chain("[1]", "Concatenation(x, x)", 23) + "Group(PermList(x))",
    ],
    ids=lambda text: text[:30],
)
def test_huge_values_are_refused(text):
    with pytest.raises(cp.InputError, match=r"line 1: .*limit"):
        read(text)


def test_doubling_is_quick():
    assert read(chain("(1,2,3)", "x*x", 1001) + "Group(x)").generators.tolist() == [[2, 0, 1]]
    assert read(chain("[1]", "[x, x]") + "Unheard(x); G := Group((1,2))", "G").names == ("g0",)


def test_keywords_and_short_cycles_still_name_and_make_generators():
    graph = read("fi := (1,2); end := (5); U' := (1 3); Gen := [fi, end, U',]")
    assert graph == cp.Graph({"fi": "(1,2)", "end": "(5)", "U'": "(1,3)"})


def test_transcripts():
    answers = 'gap> StructureDescription(G);\n"S4"\ngap> Factors(Size(G));\n[ 2, 2, 2, 3 ]\ngap> '
    session = f"gap> {AB}gap> G := Group(a, a*b);;\ngap> Print(G);\nGroup( [ (1,2,3,4), (2,3,4) ] )"
    assert read(session + answers).names == ("a", "a_b")
    printed = "gap> G := DihedralGroup(IsPermGroup, 8);\nGroup([ (1,2,3,4), (2,4) ])\n"
    listed = "gap> G := DihedralGroup(IsPermGroup, 8);;\ngap> GeneratorsOfGroup(G);\n"
    for text in printed, listed + "[ (1,2,3,4), (2,4) ]\ngap> Size(G);\n8":
        assert read(text).generators.tolist() == moves("(1,2,3,4)", "(2,4)")
    with pytest.raises(cp.InputError, match="not evaluated"):
        read(printed + "gap> G := Centre(G);;")
    centre = printed + "gap> C := Centre(G);\nGroup([ (1,3)(2,4) ])"
    with pytest.raises(cp.InputError, match=r"line 3: .*one of G, C"):
        read(centre)
    assert read(centre, "C").generators.tolist() == moves("(1,3)(2,4)")


def test_a_transcript_that_goes_on_is_refused_unless_it_asks_for_generators():
    start, printed = "gap> G := SymmetricGroup(4);;\ngap> H := Stabilizer(G, 1);", "(2,3,4), (3,4)"
    asked = f";\ngap> GeneratorsOfGroup(H);\n[ {printed} ]\n"
    assert read(start + asked).generators.tolist() == moves("(2,3,4)", "(3,4)")
    for rest in f"\nGroup([ {printed} ])", asked + "gap> C := Centre(H);;":
        with pytest.raises(cp.InputError, match="--puzzle H"):
            read(start + rest)
        assert read(start + rest, "H") == read(start + asked)
    for part in "GeneratorsOfGroup(H){[1]};", "List(GeneratorsOfGroup(H), x -> x^2);":
        with pytest.raises(cp.InputError, match="not evaluated"):
            read(f"{start};\ngap> {part}\n[ (2,3,4) ]")


@pytest.mark.parametrize(
    "text",
    [
        "Group([ [ [ Z(5)^0, Z(5)^0 ], [ 0*Z(5), Z(5)^0 ] ], [ [ 0*Z(5), Z(5)^2\n"
        "], [ Z(5)^0, Z(5)\n^3 ] ] ])",
        "Group([[1,1],[0,1]]*Z(5)^0, One(GF(5))*[[0,-1],[1,3]])",
        "return [[[1,1],[0,1]], [[0,4],[1,3]]] * ZmodpZObj(6, 5);",
        "a := IdentityMat(2, GF(5)); a[1][2] := Z(5)^4; b := [[0,-1],[1,0]] * a^3;",
        "s := [[0,-1],[1,0]]*Z(5)^0; t := [[1,0],[-1,1]]^s; [t, s/t^2]",
    ],
)
def test_matrices_over_a_prime_field(text):
    graph = read(text)
    assert (graph.modulo, graph.generators.tolist()) == (5, [[[1, 1], [0, 1]], [[0, 4], [1, 3]]])


def test_integer_matrices():
    graph = read("t := [[1,1],[0,1]]; G := Group(t^-3, -t);")
    assert graph == cp.Graph.from_matrices({"t^-3": [[1, -3], [0, 1]], "g1": [[-1, -1], [0, -1]]})
    with pytest.raises(cp.InputError, match="no permutation"):
        read("images := [[2,3,1], [2,1,3], [1,3,2]];")


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("Z(4)*Z(8)", "Z(2^6)^30"),
        ("Z(9)^2+Z(3)", "Z(3^2)"),
        ("Z(257^2)^300", "Z(257)^217+147*Z(257,2)"),
    ],
)
def test_arithmetic_in_fields(left, right):
    assert read(f"Group([[{left}]])") == read(f"Group([[{right}]])")


@pytest.mark.parametrize(
    ("entries", "field", "smallest"),
    [
        (["Z(49)^8"], 7, ["Z(7)"]),
        (["0*Z(49)", "One(GF(49))"], 7, [0, 1]),
        (["Z(9)+Z(9)^3"], 3, [1]),
        (["Z(4)*Z(8)/Z(8)"], 4, ["Z(4)"]),
        (["Z(16)^5", "Z(64)^9"], 64, ["Z(4)", "Z(8)"]),
        (["Z(2^16)^21845", "Z(2^15)^4681"], 64, ["Z(4)", "Z(8)"]),
        (["Z(257,2)^258"], 257, [3]),
    ],
)
def test_the_field_is_that_of_field_of_matrix_group(entries, field, smallest):
    graph = read(f"Group({', '.join(f'[[{entry}]]' for entry in entries)})")
    assert graph == cp.Graph.from_matrices([[[entry]] for entry in smallest], field=field)


def test_an_element_may_be_written_over_a_larger_field():
    assert cp.word(read("a := [[Z(49)^8]];"), "[[Z(49)^16]]") == ["a", "a"]


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        (PRINTED_SU33, [1, 4, 12, 36, 106, 288, 758, 1548, 2175, 1056, 64]),
        (
            "[ [[Z(4),0*Z(2)],[0*Z(2),Z(2)^0]], [[Z(8),Z(2)],[0*Z(2),Z(2)]] ]",
            [1, 4, 10, 26, 60, 134, 222, 325, 373, 183, 6],
        ),
    ],
    ids=["SU(3,3)", "two subfields"],
)
def test_growth_of_printed_matrices(text, sizes, tmp_path):
    (tmp_path / "a.json").write_text(text)  # The contents decide the format.
    assert cp.bfs(cp.load_graph(tmp_path / "a.json")).layer_sizes == sizes


@pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is not there")
@pytest.mark.parametrize(
    "name",
    ["added", "loadpackage", "permlist", "power", "product", "question", "return", "strings"],
)
def test_shared_files(name):
    sizes = [1, 4, 6, 10, 3] if name == "power" else [1, 3, 5, 6, 5, 3, 1]
    assert cp.bfs(cp.load_graph(SHARED / "faults" / "gap" / f"{name}.g")).layer_sizes == sizes

"""GAP files that compute their generators. The values here are those of GAP 4.12.1."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cayley_pallas as cp
from cayley_pallas.files.gap import parse_gap
from tests.oracle import SHARED

AB = "a := (1,2,3,4);; b := (1,2);;\n"
GENS = AB + "gens := [a, b];\n"
PRINTED_SU33 = """Group(
[
  [ [ Z(3^2), 0*Z(3), 0*Z(3) ], [ 0*Z(3), Z(3^2)^2, 0*Z(3) ],
      [ 0*Z(3), 0*Z(3), Z(3^2)^5 ] ],
  [ [ Z(3^2)^5, Z(3), Z(3)^0 ], [ Z(3), Z(3), 0*Z(3) ],
      [ Z(3)^0, 0*Z(3), 0*Z(3) ] ] ])"""


def read(text):
    return parse_gap(text, "a.g")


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
        'if LoadPackage("io") = fail then Error("no; way"); fi;',
        'labels := ["#", "x; \\" Add(gens, a);"]; c := \'"\'; d := \'#\';',
        'text := """say "; Add(gens, a);""";',
        "n := Size(Group(gens)); Print(Collected(Factors(n)), Unheard(1));",
        "r := rec(a := 1.5, gens := 2);",
        "grow := function(l) Add(l, a); Add(gens, a); end;",
        "f := function(a) local gens; gens := [a]; a := 1; Add(gens, a); end;; f(3);",
        'for g in gens do Print(Order(g), "\\n"); od;',
        "Print(List(gens, g -> CycleLengths(g, [1..4])));",
        "Group(gens) = SymmetricGroup(4); (1,2) in Group(gens);",
        "i := 1; i := 2; big := [1..10^12];;",
    ],
)
@pytest.mark.parametrize("end", ["", "G := Group(gens);", "return [a, b];"])
def test_what_does_not_lead_to_the_group_is_skipped(statement, end):
    assert read(f"{GENS}{statement}\n{end}") == cp.Graph({"a": "(1,2,3,4)", "b": "(1,2)"})


@pytest.mark.parametrize(
    ("statements", "cycles"),
    [
        ("Add(gens, (2,3));", ["(1,2,3,4)", "(1,2)", "(2,3)"]),
        ("h := gens; Append(h, [(2,3)]);", ["(1,2,3,4)", "(1,2)", "(2,3)"]),
        ("h := ShallowCopy(gens); Add(h, a); Sort(h);", ["(1,2,3,4)", "(1,2)"]),
        ("h := [gens]; h[1][2] := (2,3);", ["(1,2,3,4)", "(2,3)"]),
        ("gens[3] := a*b;", ["(1,2,3,4)", "(1,2)", "(2,3,4)"]),
        ("a := a^2; gens := [a, gens[1]];", ["(1,3)(2,4)", "(1,2,3,4)"]),
        ("G := Group(gens); Add(gens, a); Sort(gens); quit;", ["(1,2,3,4)", "(1,2)"]),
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
        ("", "if Order(a) = 4 then return [b]; fi;"),
        ("", 'Read("more.g");'),
        ("", 'EvalString("Remove(gens)");'),
        ("", "x := function() Remove(gens); return 1; end();"),
        ("", "[gens][1][1] := b;"),
        ("gens;", "Remove(last);"),
        ("h := [[gens]];", "Sort(h[1][1]);"),
        ("r := rec(g := gens);", "Add(r.g, b);"),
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
@pytest.mark.parametrize("end", ["", "G := Group(gens);"])
def test_any_other_change_is_refused_by_its_line(before, change, end):
    lines = "4" if end else "[34]"  # Without a group, an unknown value may hold the generators.
    with pytest.raises(cp.InputError, match=f"a.g, line {lines}: "):
        read(f"{GENS}{before}\n{change}\n{end}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("G := Group(a, b); G := DerivedSubgroup(G);", r"DerivedSubgroup\(...\) is not evaluated"),
        ("G := Subgroup(SymmetricGroup(4), [a]);", r"name them with Group\(...\)"),
        ("c := Random(SymmetricGroup(4));", "Random"),
        ("G := Group(a); H := Group(a, c);", "c is not defined"),
        ("G := Group(a); ip := Orbits(G);", "Orbits"),
        ("gens := []; for i in [1..2] do Add(gens, a^i); od;", "may change gens"),
        ("G := Group(a^b^a);", r"write \(a\^b\)\^c"),
        ("G := Group(a^(1/2));", "fractions"),
        ("G := Group(2*a);", "a number can multiply only"),
        ("G := Group(PermList([0,1]));", "each of 1 to n once"),
        ("l := [a]; G := Group(l[0]);", "items 1 to 1"),
        ("G := Group([a], b);", "only the identity"),
        ("G := Group(a) Size(G);", "found 'Size"),
        ("x := Unheard(1) c := (2,3);", "expected a ;"),
        ('Print("open);', "string is never closed"),
        ("for i in [1..2] do Print(i);", "never closed by od"),
        ("fi;", "closes nothing"),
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
    assert read(chain("[1]", "[x, x]") + "Unheard(x); Group((1,2))").names == ("g0",)


def test_keywords_and_short_cycles_still_name_and_make_generators():
    graph = read("fi := (1,2); end := (5); U' := (1 3); Print(fi end); Gen := [fi, end, U',]")
    assert graph == cp.Graph({"fi": "(1,2)", "end": "(5)", "U'": "(1,3)"})


def test_transcripts():
    answers = 'gap> StructureDescription(G);\n"S4"\ngap> Centre(G);\nGroup(())\ngap> '
    session = f"gap> {AB}gap> G := Group(a, a*b);;\ngap> Print(G);\nGroup( [ (1,2,3,4), (2,3,4) ] )"
    assert read(session + answers).names == ("a", "a_b")
    printed = "gap> G := DihedralGroup(IsPermGroup, 8);\nGroup([ (1,2,3,4), (2,4) ])\n"
    assert read(printed).generators.tolist() == moves("(1,2,3,4)", "(2,4)")
    with pytest.raises(cp.InputError, match="not evaluated"):
        read(printed + "gap> G := Centre(G);;")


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


def test_a_skipped_subgroup_gets_a_note(caplog):
    whole = AB + "S := Group(a, b);\n"
    read(whole + "gens := GeneratorsOfGroup(S); n := Size(S);")
    assert not caplog.messages
    assert read(whole + "G := Subgroup(S, [a]);\nn := Size(G);") == read(whole)
    (note,) = caplog.messages
    assert "line 3: Subgroup(...) is skipped, so this is not the graph of G" in note

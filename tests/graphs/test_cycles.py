import pytest

import cayley_pallas as cp


@pytest.mark.parametrize(
    "text", ["(1,2,3)(4,5)", "(0 1 2)(3 4)", " ( 2, 3,\n 1 ) (5 4) ", "(1,2,3)()(4,5)"]
)
def test_spellings(text):
    assert cp.Graph([text]).generators.tolist() == [[1, 2, 0, 4, 3]]


def test_one_zero_makes_every_generator_count_from_zero():
    assert cp.Graph(["(1,2)", "(0,1)"]).generators.tolist() == [[0, 2, 1], [1, 0, 2]]
    assert cp.Graph.from_cycles(["(1,2)"], first=0).generators.tolist() == [[0, 2, 1]]


def test_the_degree_comes_from_the_option_the_central_state_or_a_fixed_point():
    assert cp.Graph.from_cycles({"a": "(1,2)"}, degree=4).generators.tolist() == [[1, 0, 2, 3]]
    assert cp.Graph(["(1,2)", "()"], "001").generators.tolist() == [[1, 0, 2], [0, 1, 2]]
    assert cp.Graph(["(3)(0 1)"]).generators.tolist() == [[1, 0, 2, 3]]


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (["(1,2)", "(1,2)(2,3)"], {}, r"generators\[1\]: point 2 appears twice"),
        (["(1,2"], {}, "expected a cycle"),
        ([""], {}, "found nothing"),
        (["(1,,2)"], {}, "whole number"),
        (["(1,-2)"], {}, "whole number"),
        (["(12)(34)"], {}, "put commas or spaces"),
        (["(1,99999999999)"], {}, "beyond the limit"),
        (["(1," + "9" * 5000 + ")"], {}, "beyond the limit"),
        (["(1,999999)"] * 200, {}, "entries in all"),
        (["(1,2)"], {"degree": 10**12}, "limit"),
        (["(1,5)"], {"degree": 4}, "only 4 points"),
        (["(0,1)"], {"first": 1}, "count from 1"),
        (["(0,1)"], {"first": 2}, "first must be"),
        (["(1,2)", [1, 0]], {}, "must be text"),
        ("(1,2)", {}, "must be a list"),
        ([], {}, "empty"),
    ],
)
def test_bad_cycles(texts, options, message):
    with pytest.raises(cp.InputError, match=message):
        cp.Graph.from_cycles(texts, **options)

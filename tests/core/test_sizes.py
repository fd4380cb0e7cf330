import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guiapp.core.notation import parse_shape, parse_size, show_bytes, show_compact, show_per_axis
from guiapp.core.sizes import UNKNOWN, named, substitute

H = named("H")

expressions = st.recursive(
    st.sampled_from(["H", "W"]) | st.integers(0, 9).map(str),
    lambda inner: (
        st.tuples(inner, st.sampled_from("+-*"), inner).map(lambda parts: f"({''.join(parts)})")
        | st.tuples(inner, st.sampled_from(["//", "%"]), st.sampled_from(["2", "3", "4", "W", "(2*H)", "(H+1)"])).map(
            lambda parts: f"({''.join(parts)})"
        )
        | st.tuples(st.sampled_from(["min", "max"]), inner, inner).map(lambda parts: "{}({}, {})".format(*parts))
    ),
    max_leaves=8,
)


@settings(deadline=None)
@given(expressions, st.integers(1, 60), st.integers(1, 60))
def test_simplifying_and_printing_keep_the_value(text, height, width):
    values = {"H": height, "W": width}
    expected = eval(text, values.copy())
    size = parse_size(text)
    assert substitute(size, lambda atom: values[atom.text]) == expected
    if size is not UNKNOWN:
        assert eval(str(size), values.copy()) == expected


def test_floors_do_not_nest():
    assert str(((H + 1) // 2 + 1) // 2) == "(H+3)//4"
    assert (2 * H + 1) // 2 == H
    assert (H - 3 + 2) // 1 + 1 == H


def test_unknown_stays_unknown():
    assert (UNKNOWN - UNKNOWN) is UNKNOWN
    assert (UNKNOWN * H + 3) // 2 is UNKNOWN


@pytest.mark.parametrize("text", ["__import__('os')", "H ** 2", "1 // 0", "a.b", "(" * 500, "1.5"])
def test_only_size_arithmetic_is_read(text):
    with pytest.raises(ValueError, match="is not a size"):
        parse_size(text)


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("1x3x224x224", (1, 3, 224, 224)),
        ("1X3X8", (1, 3, 8)),
        ("1 × 3 × 8", (1, 3, 8)),
        ("1 x 3 x 8", (1, 3, 8)),
        ("1 3 8", (1, 3, 8)),
        ("1*3*8", (1, 3, 8)),
        ("NxCxHxW", ("N", "C", "H", "W")),
        ("?x3x8", (None, 3, 8)),
        ("(None, 224, 224, 3)", (None, 224, 224, 3)),
        ("torch.Size([1, 3, 224, 224])", (1, 3, 224, 224)),
        ("TensorShape([None, 8])", (None, 8)),
        ("shape=(-1, 8, 3)", (None, 8, 3)),
        ("['batch', 3, 'max_len']", ("batch", 3, "max_len")),
        ("(8,)", (8,)),
    ],
)
def test_shapes_as_people_type_them(text, shape):
    assert parse_shape(text) == shape


def test_counts_for_people():
    assert [show_compact(count) for count in (999, 999_600, 25_557_032)] == ["999", "1 M", "25.6 M"]
    assert show_compact("1814073344*N") == "N × 1.81 G"
    assert show_bytes(1536) == "1.5 KiB"


@pytest.mark.parametrize(
    ("jump", "text"), [(0.5, "1/2"), (0.333333, "1/3"), (1 / 5000, "1/5000"), (2 / 4097, "0.0004882"), (1.0, "1")]
)
def test_a_ratio_is_a_fraction_only_where_it_is_one(jump, text):
    assert show_per_axis([jump]) == text

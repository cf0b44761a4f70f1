import numpy as np
import pytest

import layoutscope as ls


def failure(actual, expected, **keywords):
    with pytest.raises(AssertionError) as caught:
        ls.assert_close(actual, expected, **keywords)
    return str(caught.value)


def test_what_is_close_passes(normal):
    x = normal(8, 16)
    ls.assert_close(x.astype(np.float16), x)
    ls.assert_close(x + 0.01, x, atol=0.02)
    ls.assert_close(x.T.tobytes(), x, dtype="float32", from_="a b -> b a")
    ls.assert_close([1.0, float("nan")], np.array([1, np.nan]))
    ls.assert_close(2, 2.0)
    assert "different: 128 of 128" in failure(x + 0.01, x)


@pytest.mark.parametrize("rows", [40, 24], ids=["oblong", "square"])
def test_it_names_the_cause(normal, rows):
    expected = normal(rows, 24)
    actual = expected.T.copy()
    actual[:, rows - 8 :] = 0
    first_line = failure(actual, expected).splitlines()[0]
    assert "transposed" in first_line
    assert "192 values are missing" in first_line
    assert "the last partial block of 16" in first_line


def test_another_shape_never_passes(normal):
    x = normal(6, 8)
    assert "[6, 8] against [48]" in failure(x.ravel(), x)
    assert "shapes differ" in failure(x, x[:0])
    assert "shapes differ" in failure(x[:0], x)


def test_the_expected_side_is_the_reference(normal):
    x = normal(16, 16)
    assert failure(x * 4, x, msg="layer 3").startswith("layer 3\n")
    assert "multiplied by 4" in failure(x * 4, x)


def test_members_are_compared_in_turn(normal):
    a, b = normal(8, 8), normal(3)
    ls.assert_close({"x": [a, b], "y": None}, {"y": None, "x": (a, b)})
    assert failure({"x": [a, b + 1]}, {"x": [a, b]}).startswith("at ['x'][1]: ")
    assert "['y'] are missing" in failure({"x": a}, {"x": a, "y": b})
    assert "[2] are not expected" in failure([a, b, b], [a, b])
    assert "only one of the two is None" in failure([a, None], [a, b])


def test_bad_input_is_an_error_and_no_failure(normal):
    with pytest.raises(ls.Error, match=r"^rtol: "):
        ls.assert_close(normal(2), normal(2), rtol=-1)
    with pytest.raises(ls.Error, match="<actual>"):
        ls.assert_close(object(), normal(2))


def test_each_scalar_of_a_sequence_has_its_own_tolerance():
    loss = np.float32(152340.5)
    assert failure((loss, np.float32(0.31)), (loss, np.float32(0.87))).startswith("at [1]: ")
    assert failure([1e9 + 0.5, 0.31], [1e9 + 0.5, 0.87]).startswith("at [1]: ")


def test_a_container_is_not_its_member(normal):
    x = normal(4, 4)
    assert failure({"a": x, "loss": 3.0}, x) == "a dict is not a ndarray"
    assert failure((x,), x) == "a tuple is not a ndarray"
    assert failure({0: x}, [x]) == "a dict is not a list"


def test_text_among_the_members_is_no_path(normal):
    ls.assert_close({"name": "relu"}, {"name": "relu"})
    assert failure(["relu"], ["gelu"], msg=str.upper) == "AT [0]: 'RELU' IS NOT 'GELU'"
    with pytest.raises(ls.Error, match=r"^at \['cache'\]: "):
        ls.assert_close({"cache": object()}, {"cache": object()})


def test_it_says_when_whole_numbers_are_why(normal):
    nearly = np.eye(8, dtype=np.float32) + normal(8, 8) * 1e-7
    assert "give atol" in failure(nearly, np.eye(8)).splitlines()[0]
    ls.assert_close(nearly, np.eye(8), atol=1e-5)


def test_shapes_come_first_when_nothing_explains_them(normal):
    x = normal(40, 24)
    for actual in (x[:0], np.concatenate([x, x])):
        assert "shapes differ" in failure(actual, x).splitlines()[0]

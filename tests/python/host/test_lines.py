"""An error names the user's line."""

import numpy as np
import pytest

import pullback as pb


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + np.ones(2),
        lambda x: np.reshape(x, (2, 2)),
        lambda x: pb.tree.map(pb.add, [x], [np.ones(2)]),
        lambda x: pb.jit(pb.matmul)(x, np.ones(2)),
    ],
)
def test_an_error_names_the_users_line_through_library_frames(mistake):
    with pytest.raises(pb.ShapeError, match=rf"test_lines.py:{mistake.__code__.co_firstlineno}\b"):
        mistake(pb.ones(3))


def test_short_lived_code_keeps_its_own_lines():
    x = pb.ones(3)
    for i in range(3000):  # More call sites than are cached.
        code = compile("\n" * (i % 7) + "x @ 1", f"cell_{i}.py", "exec")
        with pytest.raises(pb.Error, match=rf"cell_{i}.py:{i % 7 + 1}\b"):
            exec(code, {"x": x})


def test_a_file_name_that_is_not_utf8():
    with pytest.raises(pb.Error, match=r"caf.*\.py:1"):
        exec(compile("x @ 1", "caf\udce9.py", "exec"), {"x": pb.ones(3)})

"""Who owns an optimiser's arrays, what a refused step leaves, and resuming."""

import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pullback as pb


def tree(seed):
    rng = np.random.default_rng(seed)
    return {"w": rng.normal(size=(4, 3)).astype(np.float32), "b": [rng.normal(size=3), 0.5]}


def decaying(step):
    return 0.1 * 0.9**step


def trained(seeds, optimizer=None):
    optimizer = optimizer or pb.optim.Adam(tree(0), lr=decaying)
    for seed in seeds:
        optimizer.step(tree(seed))
    return optimizer


def assert_same_state(optimizer, expected):
    np.testing.assert_equal(optimizer.state_dict(), expected)


def address(array):
    return np.asarray(array).__array_interface__["data"][0]


def test_params_keep_their_structure_and_gradients_match_by_key():
    @dataclass
    class Layer:
        weight: float
        extras: dict

    optimizer = pb.optim.SGD(Layer(1.0, {"z": 2.0, "a": 3.0}), lr=1)
    optimizer.step(Layer(0.5, {"a": 1.0, "z": 0.25}))
    assert float(optimizer.params.weight) == 0.5
    assert [(k, float(x)) for k, x in optimizer.params.extras.items()] == [("z", 1.75), ("a", 2)]
    assert optimizer.steps == 1


@pytest.mark.parametrize("hold", [lambda x: x, np.asarray, lambda x: x[1:]])
def test_an_array_that_the_caller_holds_never_changes(hold):
    start = pb.asarray(np.zeros(100))
    optimizer = pb.optim.SGD(start, lr=1)
    optimizer.step(np.ones(100))
    held, saved = hold(optimizer.params), optimizer.state_dict()
    optimizer.step(np.ones(100))
    assert_array_equal(start, 0)
    assert_array_equal(held, -1)
    assert_array_equal(saved["params"], -1)
    assert_array_equal(optimizer.params, -2)


@pytest.mark.parametrize("transform", [lambda f: f, pb.jit])
def test_a_training_loop_updates_in_place(transform):
    optimizer = pb.optim.Adam(np.ones((1000, 8)), lazy=True)
    evaluate = transform(pb.value_and_grad(lambda table, rows: pb.sum(table[rows] ** 2)))
    start = address(optimizer.params)
    for row in range(3):
        _value, gradient = evaluate(optimizer.params, np.array([row]))
        optimizer.step(gradient)
        assert address(optimizer.params) == start


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_lazy_moments_take_memory_only_where_they_are_touched():
    if "[always]" in Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text():
        pytest.skip("this system maps every large block in huge pages")

    def resident_bytes():
        return 4096 * int(Path("/proc/self/statm").read_text().split()[1])

    table = [pb.asarray(np.ones((250_000, 64), np.float32))]
    gradient = pb.grad(lambda table: pb.sum(table[np.arange(0, 250_000, 2500)]))(table[0])
    before = resident_bytes()
    optimizer = pb.optim.Adam(table.pop(), lazy=True)
    optimizer.step(gradient)
    assert resident_bytes() - before < 16e6  # Dense moments would take 128e6.


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (
            {"b": [np.array([0, np.nan, 0]), 1.0]},
            ValueError,
            r"\['b'\]\[0\]` holds nan at .*\(1,\)",
        ),
        ({"b": [np.zeros(3), -np.inf]}, ValueError, r"\['b'\]\[1\]` holds -inf .* not finite"),
        ({"w": np.full((4, 3), 1e30)}, ValueError, "too large for a step in float32"),
        ({"w": np.full((4, 3), 1e300)}, ValueError, "too large for a step in float32"),
        ({"b": [np.zeros(1), 1.0]}, pb.ShapeError, r"shape \(1,\), but .* shape \(3,\)"),
        ({"b": [np.zeros(3)]}, ValueError, "structure"),
        ({"extra": 1.0}, ValueError, "structure"),
        ({"w": None}, (TypeError, ValueError), "None"),
    ],
)
def test_a_refused_step_changes_nothing(change, error, message):
    optimizer = trained([1])
    before = optimizer.state_dict()
    with pytest.raises(error, match=message) as raised:
        optimizer.step(tree(2) | change)
    assert isinstance(raised.value, pb.Error) and "test_state.py" in str(raised.value)
    assert_same_state(optimizer, before)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("position", [0, 255, 65_536, 70_000])
def test_a_nan_is_found_anywhere(dtype, position):
    gradient = np.zeros(70_001, dtype)
    gradient[position] = -np.nan
    with pytest.raises(ValueError, match=rf"index \({position},\)"):
        pb.optim.SGD(np.zeros_like(gradient)).step(gradient)


def test_a_nan_in_slices_is_reported_at_its_place_in_the_table():
    weights = np.array([[1, 1], [1, np.nan]])
    gradient = pb.grad(lambda x: pb.sum(x[np.array([3, 70])] * weights))(np.zeros((100, 2)))
    with pytest.raises(ValueError, match=r"index \(70, 1\)"):
        pb.optim.Adam(np.zeros((100, 2)), lazy=True).step(gradient)


@pytest.mark.parametrize("rate", [lambda: -1, lambda: np.nan, lambda: None, lambda: 1 / 0])
def test_a_failing_schedule_changes_nothing(rate):
    optimizer = trained([1], pb.optim.Adam(tree(0), lr=lambda step: rate() if step else 0.1))
    before = optimizer.state_dict()
    with pytest.raises((pb.Error, ZeroDivisionError)):
        optimizer.step(tree(2))
    assert_same_state(optimizer, before)


@pytest.mark.parametrize("transform", [pb.jit, pb.grad])
def test_a_traced_gradient_is_refused(transform):
    optimizer = pb.optim.SGD(1.0)
    with pytest.raises(pb.TraceError):
        transform(optimizer.step)(1.0)
    assert optimizer.steps == 0


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: pb.optim.Adam(1.0, lr=-1), ValueError, "`lr`"),
        (lambda: pb.optim.Adam(1.0, lr="fast"), TypeError, "`lr`"),
        (lambda: pb.optim.Adam(1.0, betas=(0.9, 1)), ValueError, r"betas\[1\]"),
        (lambda: pb.optim.Adam(1.0, betas=0.9), ValueError, "two numbers"),
        (lambda: pb.optim.AdamW(1.0, weight_decay=np.inf), ValueError, "weight_decay"),
        (lambda: pb.optim.RMSprop(1.0, eps=-1), ValueError, "eps"),
        (lambda: pb.optim.SGD(1.0, momentum=np.nan), ValueError, "momentum"),
        (lambda: pb.optim.SGD({}), ValueError, "no arrays"),
        (lambda: pb.optim.SGD({"n": np.arange(3)}), TypeError, r"params\['n'\].*int64"),
    ],
)
def test_bad_options_are_named(make, error, message):
    with pytest.raises(error, match=message) as raised:
        make()
    assert isinstance(raised.value, pb.Error)


def test_a_run_resumes_bit_for_bit_from_a_file(tmp_path):
    np.savez(tmp_path / "state.npz", **trained([1, 2]).state_dict())
    resumed = pb.optim.Adam(tree(9), lr=decaying)
    with np.load(tmp_path / "state.npz", allow_pickle=False) as saved:
        resumed.load_state_dict(saved)
    assert_same_state(trained([3, 4], resumed), trained([1, 2, 3, 4]).state_dict())


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_continues_alone(clone):
    original = trained([1, 2])
    assert_same_state(trained([3], clone(original)), trained([1, 2, 3]).state_dict())
    assert_same_state(original, trained([1, 2]).state_dict())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": np.array(2)}, "format version 2"),
        ({"steps": np.array(-1)}, "steps"),
        ({"params['w']": np.zeros((3, 4), np.float32)}, r"shape \(3, 4\)"),
        ({"params['w']": np.zeros((4, 3))}, "dtype float64"),
        ({"first_moment['b'][1]": np.array(np.nan)}, "no step could have made"),
        ({"second_moment['b'][1]": np.array(-1.0)}, "no step could have made"),
        ({"params['v']": np.zeros(1)}, "unexpected entry"),
    ],
)
def test_a_refused_state_changes_nothing(change, message):
    optimizer = trained([1])
    before = optimizer.state_dict()
    with pytest.raises(ValueError, match=message):
        optimizer.load_state_dict(trained([2, 3]).state_dict() | change)
    assert_same_state(optimizer, before)


def test_another_method_refuses_the_state():
    with pytest.raises(ValueError, match='no entry "mean_square'):
        pb.optim.RMSprop(tree(0)).load_state_dict(trained([1]).state_dict())


def test_threads_that_share_an_optimiser_see_whole_steps():
    size = 1_200_000  # Large enough that a step releases the GIL.
    optimizer, gradient = pb.optim.SGD(np.zeros(size, np.float32), lr=1), pb.ones(size)

    def step_and_look(_):
        optimizer.step(gradient)
        return np.ptp(np.asarray(optimizer.params))

    with ThreadPoolExecutor(3) as threads:
        assert not any(threads.map(step_and_look, range(12)))
    assert_array_equal(optimizer.params, -12)

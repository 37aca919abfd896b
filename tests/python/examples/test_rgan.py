import dataclasses
import signal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb
import rgan_heart
import rgan_linear
from rgan import RGan, Settings, TrainingError

TINY = Settings(prior_steps=5, data_steps=10, batch=16, hidden=(8,))
OBSERVED = np.random.default_rng(0).normal(4, 0.1, (50, 2))


def weights(gan):
    return np.asarray(pb.tree.ravel([adam.params for adam in gan.optimizers.values()])[0])


def test_the_generator_finds_the_box():
    populations = rgan_linear.train(Settings())
    inside, spreads = rgan_linear.score(populations["generated"])
    assert inside >= 0.9
    assert_allclose(spreads, 1, atol=0.3)
    assert len(rgan_linear.plot(populations).axes) == 3


@pytest.fixture
def ctrl_c():
    """A process that a shell starts in the background ignores SIGINT."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.usefixtures("ctrl_c")
@pytest.mark.parametrize("when", [3, 12])
def test_a_run_interrupted_inside_an_update_resumes_bit_for_bit(tmp_path, when):
    whole, broken, resumed = (RGan(rgan_linear.model, 2, OBSERVED, TINY) for _ in range(3))
    whole.train()
    second = broken.optimizers["reconstructor"]
    schedule = second.lr

    def interrupting(step):
        if step == when:
            signal.raise_signal(signal.SIGINT)
        return schedule(step)

    second.lr = interrupting
    with pytest.raises(KeyboardInterrupt):
        broken.train(tmp_path / "run.npz")
    resumed.load(tmp_path / "run.npz")
    assert resumed.steps == when + 1
    resumed.train()
    assert_array_equal(weights(resumed), weights(whole))


def test_a_checkpoint_of_another_run_is_refused_and_kept(tmp_path):
    path = tmp_path / "run.npz"
    RGan(rgan_linear.model, 2, OBSERVED, TINY).save(path)
    saved = path.read_bytes()
    for observed, settings in [(OBSERVED + 1, TINY), (OBSERVED, dataclasses.replace(TINY, seed=1))]:
        with pytest.raises(TrainingError, match="other settings or data"):
            RGan(rgan_linear.model, 2, observed, settings).train(path)
    assert path.read_bytes() == saved
    for damaged in (saved[:500], b"", b"text"):
        path.write_bytes(damaged)
        with pytest.raises(TrainingError, match="not a checkpoint"):
            RGan(rgan_linear.model, 2, OBSERVED, TINY).train(path)


def failing(count, filling):
    def model(x):
        valid = pb.arange(x.shape[0]) >= count
        return rgan_linear.model(x)[0] * pb.where(valid, 1, filling)[:, None], valid

    return RGan(model, 2, OBSERVED, TINY)


def test_failed_members_are_counted_and_have_no_influence():
    with_nan, with_numbers = failing(3, np.nan), failing(3, 100.0)
    with_nan.train()
    with_numbers.train()
    assert with_nan.failures == 3 * TINY.data_steps
    assert_array_equal(weights(with_nan), weights(with_numbers))
    with pytest.raises(TrainingError, match="every member at step 5"):
        failing(TINY.batch, np.nan).train()


def test_a_heart_whose_solve_fails_is_masked_and_spoils_no_gradient():
    hearts = np.zeros((2, len(rgan_heart.FREE)))
    hearts[1, list(rgan_heart.FREE).index("systemic_arteries.compliance")] = -100
    assert np.asarray(rgan_heart.model(hearts)[1]).tolist() == [True, False]
    gradient = pb.grad(lambda x: pb.sum(rgan_heart.model(x)[0]))
    assert_array_equal(gradient(hearts), [gradient(hearts[:1])[0], np.zeros(hearts.shape[1])])


def test_a_short_run_moves_the_hearts_to_the_target():
    short = Settings(prior_steps=300, data_steps=300, batch=16)
    populations = rgan_heart.train(short, size=400)
    before, after = (
        rgan_heart.mismatch(populations[name], populations["target"])
        for name in ("prior", "generated")
    )
    assert before[0].min() > 1 and after.max() < 0.5
    assert len(rgan_heart.plot(populations).axes) == 15

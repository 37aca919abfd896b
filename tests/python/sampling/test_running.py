"""Seeds, threads, interrupts and progress, and what a run gives back."""

import os
import pickle
import signal
import threading

import numpy as np
import pytest

import pullback as pb

START = {"level": 0.0, "pair": (np.zeros((2, 12)), 1.0)}


def log_density(p):
    table, rate = p["pair"]
    decay = pb.ode.solve(lambda t, y, _: -rate * y, 1.0, [0.0, 1.0]).y_end
    return -pb.sum((table - p["level"]) ** 2) - p["level"] ** 2 - rate**2 - (decay - 0.5) ** 2


@pytest.fixture(scope="module")
def samples():
    return pb.infer.sample(log_density, START, seed=3, tune=300, draws=400)


@pytest.fixture
def threads():
    before = pb.num_threads()
    yield pb.set_num_threads
    pb.set_num_threads(before)


def flat(samples):
    return np.concatenate([np.ravel(x) for x in pb.tree.leaves((samples.draws, samples.stats))])


@pytest.mark.parametrize("count", [1, 3, 7])
def test_a_seed_gives_the_same_draws_on_any_threads(samples, threads, count):
    threads(count)
    again = pb.infer.sample(log_density, START, seed=3, tune=300, draws=400)
    assert np.array_equal(flat(again), flat(samples))


@pytest.mark.filterwarnings("ignore::pullback.infer.SampleWarning")
def test_a_chain_depends_on_neither_the_others_nor_its_length(samples):
    alone = pb.infer.sample(log_density, START, seed=3, tune=300, draws=50, chains=1)
    assert np.array_equal(alone.draws["level"], samples.draws["level"][:1, :50])


@pytest.mark.filterwarnings("ignore::pullback.infer.SampleWarning")
def test_a_run_without_a_seed_can_be_repeated():
    run = lambda seed: pb.infer.sample(lambda x: -(x**2), 0.0, tune=20, draws=20, seed=seed)
    first = run(None)
    assert np.array_equal(run(first.seed).draws, first.draws)
    assert not np.array_equal(run(None).draws, first.draws)
    assert np.array_equal(run(pb.random.key(5)).draws, run(pb.random.key(5)).draws)


def test_progress_is_reported_on_the_calling_thread(capsys):
    calls = []
    report = lambda done, total: calls.append((threading.get_ident(), done, total))
    pb.infer.sample(lambda x: -(x**2), 0.0, seed=0, progress=report)
    assert {call[0] for call in calls} == {threading.get_ident()}
    assert calls == sorted(calls)
    assert calls[-1][1:] == (8000, 8000)
    pb.infer.sample(lambda x: -(x**2), 0.0, seed=0, progress=True)
    assert "8000/8000" in capsys.readouterr().err


@pytest.fixture
def interrupt():
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    sent = []

    def once_past(count):
        def report(done, _total):
            if done > count and not sent:
                sent.append(threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT)).start())

        return report

    yield once_past
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.parametrize("count", [1, 3])
def test_ctrl_c_keeps_the_draws_so_far(samples, threads, interrupt, count):
    threads(count)
    with pytest.warns(pb.infer.SampleWarning, match="interrupted"):
        part = pb.infer.sample(
            log_density, START, seed=3, tune=300, draws=10**6, progress=interrupt(4000)
        )
    assert not part.ok
    assert np.array_equal(part.draws["level"][:, :400], samples.draws["level"])


def test_ctrl_c_before_any_draw_reaches_the_caller(interrupt):
    with pytest.raises(KeyboardInterrupt):
        pb.infer.sample(log_density, START, tune=10**9, progress=interrupt(0))


def test_the_result_has_the_structure_of_the_start(samples):
    assert samples.draws["pair"][0].shape == (4, 400, 2, 12)
    assert samples.rhat["pair"][0].shape == samples.ess_tail["pair"][0].shape == (2, 12)
    assert samples.stats["lp"][1, 7] == pytest.approx(
        float(log_density(pb.tree.map(lambda x: x[1, 7], samples.draws))), rel=1e-6
    )
    assert np.array_equal(flat(pickle.loads(pickle.dumps(samples))), flat(samples))


def test_it_prints_as_a_table(samples):
    header, level, first, *_, more, rate, verdict = str(samples).splitlines()
    row = dict(zip(header.split(), map(float, level.split()[1:]), strict=True))
    assert row["sd"] == pytest.approx(float(np.std(samples.draws["level"])), rel=0.01)
    assert row["95%"] == pytest.approx(np.quantile(np.array(samples.draws["level"]), 0.95), 0.01)
    assert (first[:12], more, rate[:7]) == ("pair.0[0, 0]", "and 4 more", "pair.1 ")
    assert verdict == f"4 x 400 draws. {samples.message}"


def test_arviz_reads_it(samples):
    arviz = pytest.importorskip("arviz")
    data = samples.to_arviz()
    assert np.array_equal(data.posterior["pair.0"], samples.draws["pair"][0])
    assert np.allclose(arviz.rhat(data)["pair.0"], samples.rhat["pair"][0])
    assert np.all(arviz.bfmi(data) > 0.5)

"""Look-ups in tables: their results, their errors and their cost."""

import numpy as np
import pytest

import pullback as pb
from ode_models import check_against, close, end
from pullback import _core
from pullback.ode import Event, Status


def largest_allocation(f, *arguments):
    _core.take_largest_allocation()
    result = f(*arguments)
    return result, _core.take_largest_allocation()


@pytest.mark.parametrize(
    "rate",
    [
        lambda table, i, t: table[i, 0],
        lambda table, i, t: table[i - len(table)][0],
        lambda table, i, t: table[pb.arange(len(table))[i], 0],
        lambda table, i, t: table[i][pb.astype(t > 2, np.int64)],
    ],
    ids=["element", "from the end", "through another", "then by time"],
)
def test_members_that_read_a_shared_table_keep_no_copy_of_it(rate):
    n = 2000
    member = lambda table, i: end(lambda t, y, _: -rate(table, i, t) * y, 1.0, 1.0)
    total = lambda table: pb.vmap(lambda i: member(table, i))(pb.arange(n)).sum()
    table = np.linspace([1, 5], [2, 6], n)
    gradient, largest = largest_allocation(pb.jit(pb.grad(total)), table)
    close(gradient, -np.exp(-table) * [1, 0])
    assert largest < 200 * n


def test_a_loop_of_solves_hands_each_the_element_that_it_reads():
    def total(targets):
        day = lambda y, i: (end(lambda t, y, _: targets[i] - y, y, 1.0), y)
        return pb.scan(day, 1.0, np.arange(len(targets)))[0]

    def steps_built(n):
        before = _core.routine_steps_built()
        close(pb.jit(pb.grad(total))(np.ones(n)), (1 - 1 / np.e) * np.exp(np.arange(1.0 - n, 1)))
        return _core.routine_steps_built() - before

    assert steps_built(1000) == steps_built(10) > 0
    plan = str(pb.explain(pb.jit(pb.grad(total)), np.ones(1000)))
    adjoints = [line.split("=")[0] for line in plan.splitlines() if "= ode_adjoint" in line]
    assert adjoints and not any("1000" in outputs for outputs in adjoints)


@pytest.mark.parametrize("index", [3, -4])
def test_a_captured_index_out_of_range_is_an_error_of_f(index):
    def solved(rates, i, **options):
        return pb.ode.solve(lambda t, y, _: -rates[i] * y, 1.0, [0.0, 1.0], **options)

    with pytest.raises(pb.ode.SolveError, match=f"index {index} is out of range"):
        pb.jit(lambda rates, i: solved(rates, i).y_end)(np.ones(3), np.array(index))

    def total(rates):
        members = pb.vmap(lambda i: solved(rates, i, on_failure="status"))(np.array([1, index]))
        return pb.sum(pb.where(members.ok, members.y_end, 0.0)), members.status

    gradient, status = pb.jit(pb.grad(total, has_aux=True))(np.ones(3))
    close(gradient, [0, -1 / np.e, 0])
    assert list(status) == [Status.OK, Status.NOT_FINITE]


@pytest.mark.parametrize("count", [3, 700, 3000])
def test_an_action_that_looks_up_its_dose(count):
    times = np.linspace(0.1, 0.9, count)

    def level(amounts):
        doses = Event.at(times, lambda t, y, _, i: y + amounts[i] ** 2)
        return end(lambda t, y, _: -y, 0.0, 1.0, events=doses)

    amounts = np.linspace(1, 2, 2 * count).reshape(2, count)
    close(pb.vmap(pb.grad(level))(amounts), 2 * amounts * np.exp(times - 1))


def test_an_action_that_looks_up_rows_flags_and_places():
    times, places = np.array([0.2, 0.5, 0.7]), pb.asarray([1, 0, 1])
    given = pb.asarray([True, True, False])

    def solved(p):
        table = pb.stack([p, 2 * p, np.inf * pb.ones(2)])
        dose = lambda t, y, _, i: y.at[places[i]].add(pb.where(given[i], table[i].prod(), 0.0))
        return end(lambda t, y, _: -y, [0.0, 0.0], 1.0, events=Event.at(times, dose)) @ [1, 10]

    exact = lambda p: p.prod() * (10 * np.exp(-0.8) + 4 * np.exp(-0.5))
    check_against(solved, exact, [1.5, 0.5])


def test_a_short_table_is_read_in_the_lanes():
    """A plan would make a tensor of each member's doses."""

    def level(amounts):
        doses = Event.at(np.arange(100.0), lambda t, y, _, i: y + amounts[i])
        return end(lambda t, y, _: -y, 0.0, 100.0, events=doses)

    before = _core.routine_steps_built()
    close(pb.grad(level)(np.ones(100)), np.exp(np.arange(-100.0, 0)), atol=1e-6)
    assert _core.routine_steps_built() - before > 4 * 100


def test_an_action_that_reads_past_its_table():
    doses = Event.at([0.2, 0.5], lambda t, y, amounts, i: y + amounts[i + 1])
    with pytest.raises(pb.ode.SolveError, match="index 2 is out of range"):
        end(lambda t, y, _: -y, 0.0, 1.0, np.ones(2), events=doses)

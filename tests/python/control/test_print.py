"""`debug.print` writes what Python's `print` would in the same program, run plainly."""

import contextlib
import io

import numpy as np
import pytest

import pullback as pb

say = pb.debug.print


def printed(f, *args):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        f(*args)
    return out.getvalue().splitlines()


def straight(x):
    say("start")
    y = pb.sqrt(x)
    say("{:.0f}", y)
    say("{:.0f}", y)
    say("{:.0f}", x)
    return y**3


def scanned(x):
    def step(total, row):
        say("step")
        say("{:.0f}", total)
        return total + row * pb.sqrt(x), None

    pb.scan(step, x, np.ones(2))
    return pb.scan(step, x, np.arange(1.0, 4), reverse=True)[0]


def halved(x):
    def goes_on(y):
        say("test {:.0f}", y)
        return y > 1

    def body(y):
        say("body")
        return pb.sqrt(y * y) / 2

    return pb.while_loop(goes_on, body, x)


def counted(x):
    def body(i, y):
        pb.cond(i % 2 == 0, lambda: say("even {}", i), lambda: None)
        return pb.cond(
            y > 5, lambda: (say("large"), pb.log(y))[1], lambda: (say("small"), y * y)[1]
        )

    return pb.fori_loop(0, pb.sqrt(x).astype(int) + 1, body, x)


def checkpointed(x):
    return pb.checkpoint(lambda y: pb.checkpoint(straight)(y) * y)(x)


@pb.custom_jvp
def by_jvp(x):
    say("jvp {:.0f}", x)
    return x * x


by_jvp.defjvp(lambda xs, dots: (by_jvp(*xs), 2 * xs[0] * dots[0]))


@pb.custom_vjp
def by_vjp(x):
    say("vjp {:.0f}", x)
    return x * x


by_vjp.defvjp(lambda x: (by_vjp(x), x), lambda x, y_bar: (2 * x * y_bar,))


def ruled(x):
    return pb.fori_loop(0, 1, lambda _, y: by_vjp(y) + by_jvp(y), by_vjp(x) - by_jvp(x) + x)


inner = pb.jit(straight)


def calling(x):
    inner(4.0)
    return inner(x) + inner(x)


def updating(x):
    table = pb.ones(300) * x
    changed = table.at[pb.asarray(x).astype(int)].set(0.0)
    say("{:.0f}", pb.sum(changed))
    say("{:.0f}", pb.sum(table))
    return pb.sum(changed * table)


def sweeping(x):
    def row(i, table):
        say("row {}", i)
        add = lambda j, own: (say("column {}", j), own.at[j].add(own[j + 1] * x))[1]
        table = pb.fori_loop(0, i + 1, add, table)
        say("done")
        return table

    return pb.sum(pb.fori_loop(0, 2, row, pb.ones(4000) * x))


@pb.traceable
def plain(x):
    if x > 5:
        say("above {:.0f}", x)
        return x * x
    while x > 1:
        say("at {:.0f}", x)
        x = x / 2
    return x


STRAIGHT = ["start", "2", "2", "4"]
PROGRAMS = {
    straight: STRAIGHT,
    scanned: [word for total in (4, 6, 4, 10, 14) for word in ("step", str(total))],
    halved: ["test 4", "body", "test 2", "body", "test 1"],
    counted: ["even 0", "small", "large", "even 2", "small"],
    checkpointed: STRAIGHT,
    ruled: ["vjp 4", "jvp 4"] * 2,
    calling: STRAIGHT * 3,
    updating: ["1196", "1200"],
    sweeping: ["row 0", "column 0", "done", "row 1", "column 0", "column 1", "done"],
    plain: ["at 4", "at 2"],
}
WAYS = {
    "eager": lambda f: f,
    "jit": pb.jit,
    "grad": pb.grad,
    "jvp": lambda f: lambda x: pb.jvp(f, (x,), (1.0,)),
    "jit of grad": lambda f: pb.jit(pb.grad(f)),
    "grad of jit": lambda f: pb.grad(pb.jit(f)),
    "hessian": pb.hessian,
    "jit of grad of grad": lambda f: pb.jit(pb.grad(pb.grad(f))),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("f", PROGRAMS, ids=lambda f: f.__name__)
def test_each_line_comes_once_and_in_order(f, way):
    transformed = WAYS[way](f)
    assert printed(transformed, 4.0) == PROGRAMS[f]
    assert printed(transformed, 4.0) == PROGRAMS[f]


@pytest.mark.parametrize("f", PROGRAMS, ids=lambda f: f.__name__)
def test_each_member_prints_what_it_would_alone(f):
    xs = np.array([4.0, 16, 1])
    alone = sorted(line for x in xs for line in printed(f, x))
    assert sorted(printed(pb.vmap(f), xs)) == alone
    assert sorted(printed(pb.jit(pb.grad(lambda xs: pb.sum(pb.vmap(f)(xs)))), xs)) == alone


def test_idle_members_of_nested_batches_and_branches_are_silent():
    f = lambda x: pb.cond(x > 2, halved, lambda x: x, x)
    xs = np.array([[4.0, 1], [2, 16]])
    alone = sorted(line for x in xs.flat for line in printed(f, x))
    assert sorted(printed(pb.vmap(pb.vmap(pb.grad(f))), xs)) == alone


def test_a_loop_at_an_infinite_slope_runs_once():
    def f(x):
        step = lambda _, y: (say("{:.0f}", y[1]), pb.sqrt(y))[1]
        return pb.fori_loop(0, 2, step, x)[1]

    for gradient in (pb.grad(f), pb.jit(pb.grad(f))):
        assert printed(gradient, np.array([0.0, 16])) == ["16", "4"]


@pytest.mark.parametrize("way", ["eager", "jit", "grad"])
def test_the_lines_before_an_error_come_once_and_no_later_ones(way, capsys):
    def f(x):
        def step(i, total):
            say("before {}", i)
            total += pb.sin(x * np.ones(2))[i]
            say("after {}", i)
            return total

        return pb.fori_loop(0, 4, step, x)

    with pytest.raises(IndexError):
        WAYS[way](f)(1.0)
    expected = ["before 0", "after 0", "before 1", "after 1", "before 2"]
    assert capsys.readouterr().out.splitlines() == expected


def test_a_backward_rule_prints_when_it_runs():
    watched = pb.custom_vjp(lambda x: x)
    watched.defvjp(lambda x: (x, None), lambda _, bar: (say("back"), say("{}", bar), (bar,))[2])
    f = lambda x: pb.fori_loop(0, 2, lambda _, y: 3 * watched(y), x)
    for gradient in (pb.grad(f), pb.jit(pb.grad(f))):
        assert printed(gradient, 1.0) == ["back", "3.0", "back", "9.0"]
    assert printed(WAYS["jvp"](f), 1.0) == []


def test_a_function_first_traced_in_a_rule_still_prints():
    slope = pb.jit(lambda x: (say("slope"), 2 * x)[1])
    f = pb.custom_jvp(lambda x: x * x)
    f.defjvp(lambda xs, dots: (f(*xs), slope(*xs) * dots[0]))
    assert printed(pb.grad(f), 1.0) == []
    assert printed(slope, 1.0) == ["slope"]


def test_trees_complex_numbers_and_specs():
    def f(z, v, narrow):
        say("{} {:.1f} {v:.1f} {v[1]} {} {{}}", {"z": z, "name": "a"}, z, narrow, v=v)

    args = 1 + 2j, np.array([1.0, 2]), np.float32(0.1)
    expected = ["{'z': (1+2j), 'name': 'a'} 1.0+2.0j [1.0 2.0] 2.0 0.1 {}"]
    assert printed(f, *args) == printed(pb.jit(f), *args) == expected


def test_open_sizes():
    f = pb.jit(lambda x: say("{} {}", x.shape[0], x[x > 0]), shapes=[("n",)])
    assert printed(f, np.arange(3)) + printed(f, np.arange(2)) == ["3 [1 2]", "2 [1]"]


@pytest.mark.parametrize("format", ["{} {}", "{name}", "{:d}", "{"])
def test_a_bad_format_raises_even_in_a_branch_not_taken(format):
    with pytest.raises(ValueError, match="does not fit"):
        pb.cond(False, lambda x: say(format, x), lambda x: None, 1.0)


@pytest.mark.parametrize(
    "f", [lambda x: say("loss", x), lambda x: say("{1}", x, x), lambda x: say("{}", x, rate=x)]
)
def test_a_value_that_is_not_shown_raises(f):
    for way in (f, pb.jit(f)):
        with pytest.raises(ValueError, match="no field shows"):
            way(1.0)


@pytest.mark.parametrize("f", [lambda x: say(f"{x:.2f}"), lambda x: say("{}", str(x))])
def test_the_text_of_a_traced_array_raises(f):
    with pytest.raises(pb.TraceError, match="Pass it as a value"):
        pb.jit(f)(1.0)


@pytest.mark.parametrize("f", [straight, pb.jit(halved)])
def test_solvers_refuse(f):
    with pytest.raises(pb.TraceError, match="`root` cannot print"):
        pb.root(lambda x, _: f(x) - 1, 2.0)
    with pytest.raises(pb.TraceError, match=r"`ode\.solve` cannot print"):
        pb.ode.solve(lambda t, y, _: -f(y), 1.0, [0.0, 1.0])


def test_a_conditional_print_points_here():
    @pb.traceable
    def f(x):
        if x > 0:
            print(x)

    with pytest.raises(pb.TraceError, match=r"pb\.debug\.print"):
        pb.jit(f)(1.0)

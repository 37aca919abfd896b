"""Copies of pullback's namespace in which one rule is wrong, in one mode alone."""

from types import SimpleNamespace

import pullback as pb
from random_programs.twin import Namespace

# A fault is one part in a thousand, as a wrong constant might make.
OFF = 1.001


def pullback_with(**replacements):
    return Namespace(SimpleNamespace(**replacements), pb)


def _tanh_with(slope_times):
    tanh = pb.custom_jvp(lambda x: pb.tanh(x))
    tanh.defjvp(lambda xs, dots: (tanh(*xs), slope_times(pb.tanh(*xs), *dots)))
    return pullback_with(tanh=tanh)


def wrong_value():
    return pullback_with(tanh=lambda x: OFF * pb.tanh(x))


def wrong_slope():
    return _tanh_with(lambda y, x_dot: (1 - OFF * y * y) * x_dot)


def _copy_with_transpose(scale):
    """The identity, whose transpose is not."""
    copy = pb.custom_vjp(lambda x: x)
    copy.defvjp(lambda x: (x, None), lambda _, y_bar: (scale * y_bar,))
    return copy


def wrong_transpose():
    copy = _copy_with_transpose(OFF)
    return _tanh_with(lambda y, x_dot: (1 - y * y) * copy(x_dot))


def wrong_curvature():
    return _tanh_with(lambda y, x_dot: (1 - y * pb.stop_gradient(y)) * x_dot)


def wrong_second_transpose():
    """The slope's own derivative is right in forward mode alone."""
    copy, square = _copy_with_transpose(OFF), pb.custom_jvp(lambda y: y * y)
    square.defjvp(lambda ys, dots: (square(*ys), 2 * ys[0] * copy(*dots)))
    return _tanh_with(lambda y, x_dot: (1 - square(y)) * x_dot)


def _wrong_within(name):
    """`tanh` is wrong while the transformation of that name traces."""
    factors = [1.0]

    def transformation(f, **options):
        def traced(*args):
            factors.append(OFF)
            try:
                return f(*args)
            finally:
                factors.pop()

        # A body's own transformation is left alone, or the values would be wrong too.
        return getattr(pb, name)(f if f.__name__.startswith("body") else traced, **options)

    return pullback_with(tanh=lambda x: factors[-1] * pb.tanh(x), **{name: transformation})


def wrong_kernel():
    return _wrong_within("jit")


def wrong_batching():
    return _wrong_within("vmap")


def _is_stored_as_slices(x):
    try:
        return pb.sparse.slices(x) is not None
    except pb.TraceError:
        return False


def wrong_on_slices():
    return pullback_with(tanh=lambda x: pb.tanh(OFF * x if _is_stored_as_slices(x) else x))


def wrong_on_sliced_cotangents():
    """Asking how a cotangent is stored needs its numbers, so `backward` is given the slices."""

    def backward(y, y_bar):
        return ((OFF if pb.sparse.slices(y_bar) else 1) * (1 - y * y) * y_bar,)

    tanh = pb.custom_vjp(lambda x: pb.tanh(x))
    tanh.defvjp(lambda x: (pb.tanh(x),) * 2, backward)
    return pullback_with(tanh=tanh)

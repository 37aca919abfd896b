"""Ways to write one switch: each is 1 where x is positive, and 0 where it is negative."""

import pullback as pb

SPELLINGS = {
    "where": lambda x: pb.where(x > 0, 1.0, 0.0),
    "not below": lambda x: 1.0 - (x <= 0),
    "heaviside": lambda x: pb.heaviside(x, 0.5),
    "sign": lambda x: 0.5 + 0.5 * pb.sign(x),
    "signbit": lambda x: 1.0 * pb.signbit(-x),
    "clamp above": lambda x: 1.0 * (pb.maximum(x, 0.0) > 0),
    "clamp equal": lambda x: pb.where(pb.maximum(x, 0.0) == 0, 0.0, 1.0),
    "abs equal": lambda x: 1.0 * (pb.abs(x) + x != 0),
    "ceil": lambda x: pb.ceil(pb.clip(x, -0.5, 0.5)),
    "argmax": lambda x: 1.0 * pb.argmax(pb.stack([-x, x]), axis=0),
    "root": lambda x: pb.where(pb.sqrt(x) >= 0, 1.0, 0.0),
    "tanh": lambda x: 1.0 * (pb.tanh(x) > 0),
}

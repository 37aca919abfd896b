"""Tries the problems of a range of seeds, and prints each that is wrong or refused."""

import argparse
import importlib
import sys
import time

from threadpoolctl import threadpool_limits

from random_problems.tally import Tally

parser = argparse.ArgumentParser(prog="python -m random_problems", description=__doc__)
parser.add_argument("kind", choices=["solves", "roots", "fits"])
parser.add_argument("start", type=int, help="the first seed")
parser.add_argument("stop", type=int, help="one past the last seed")
options = parser.parse_args()

trial = importlib.import_module(f"random_problems.{options.kind}").trial
threadpool_limits(1)  # BLAS threads only spin on matrices this small.
tally = Tally()
for seed in range(options.start, options.stop):
    if account := tally.run(trial, seed):
        print(account, flush=True)
    if tally.trials % 500 == 0:
        print(f"To seed {seed}, {tally.summary()}", file=sys.stderr, flush=True)
print(f"{tally.summary()}\n{time.process_time():.0f} s of CPU")
sys.exit(not tally.passes)

"""Checks the programs of a range of seeds, and prints each failure as a small script."""

import argparse
import faulthandler
import sys
import time

from threadpoolctl import threadpool_limits

from pullback import _llvm
from random_programs.batch import Batch
from random_programs.generator import generate

parser = argparse.ArgumentParser(prog="python -m random_programs", description=__doc__)
parser.add_argument("start", type=int, help="the first seed")
parser.add_argument("stop", type=int, help="one past the last seed")
parser.add_argument("--show", action="store_true", help="print each program before it is checked")
parser.add_argument("--first", action="store_true", help="stop at the first failure")
parser.add_argument(
    "--unoptimised", action="store_true", help="compile without LLVM's optimiser: twice as fast"
)
options = parser.parse_args()

if options.unoptimised:
    object_file = _llvm._object_file
    _llvm._object_file = lambda source, _: object_file(source, False)
threadpool_limits(1)  # BLAS threads only spin on matrices this small.
faulthandler.enable()  # The traceback of a crash names the seed, in the program's file name.
batch = Batch()
for seed in range(options.start, options.stop):
    if options.show:
        print(generate(seed).script(), flush=True)
    if failure := batch.run(seed):
        print(failure, flush=True)
        if options.first:
            break
    if batch.programs % 500 == 0:
        print(f"To seed {seed}, {batch.summary()}", file=sys.stderr, flush=True)
print(f"{batch.summary()}\n{time.process_time():.0f} s of CPU")
sys.exit(bool(batch.failures))

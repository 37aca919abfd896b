"""Checks the programs of a range of seeds, and prints each that fails."""

import argparse
import faulthandler
import sys
import time
import traceback

from random_nests.checks import Case

parser = argparse.ArgumentParser(prog="python -m random_nests", description=__doc__)
parser.add_argument("start", type=int, help="the first seed")
parser.add_argument("stop", type=int, help="one past the last seed")
parser.add_argument(
    "--digests",
    action="store_true",
    help="only print a hash of each result, to compare between values of PULLBACK_LANES",
)
options = parser.parse_args()

faulthandler.enable()
failures = 0
for seed in range(options.start, options.stop):
    case = Case(seed)
    try:
        if options.digests:
            print(seed, case.digest(), flush=True)
        else:
            case.check()
    except Exception:
        failures += 1
        print(f"# Seed {seed} fails.\n{case}\n{traceback.format_exc(limit=-1)}", flush=True)
    if seed % 100 == 99:
        print(f"To seed {seed}, {failures} failed", file=sys.stderr, flush=True)
print(f"{failures} failed, in {time.process_time():.0f} s of CPU", file=sys.stderr)
sys.exit(failures > 0)

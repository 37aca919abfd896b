"""Random solves, roots and fits whose answers are known exactly.

Each is posed in a way that cannot change its answer, such as in other units. A kind is a package
here with a function `trial(seed)`, which returns an `Outcome`. For a long run:

    PYTHONPATH=tests/python python -m random_problems solves 0 20000
"""

"""Random programs over every operation, checked in every mode against NumPy and SciPy.

    PYTHONPATH=python:tests/python python -m random_programs 0 20000

A program is Python source that calls a namespace `xp`, which is either pullback or its `twin`.
`generator` builds one from `recipes`, `checks` tests it, and `shrink` cuts a failure down.
"""

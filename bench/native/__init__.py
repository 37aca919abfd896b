"""The value and the gradient of a loss on an ODE's solution, in pullback and in native solvers.

Each `in_<solver>.gradient(tool, workload, rtol, **settings)` returns a call for `measure`, which
gives the members' values and then their gradients.
"""

"""Counts from the text that `explain` gives."""

import math
import re


def largest_array(program):
    """The most elements that a floating array of fixed size has."""
    shapes = re.findall(r"float(?:32|64)\(([\d, ]+)\)", program)
    return max(math.prod(map(int, re.findall(r"\d+", shape))) for shape in shapes)


def count(operation, program):
    return len(re.findall(rf"= {operation}[\[(]", program))

"""Transforms, convolutions and filters."""

from random_programs.recipe import Recipe

RECIPES = [
    Recipe("xp.fft.{fft|ifft}({0}, axis={p}, norm='ortho').{real|imag}", "A p B -> A p B"),
    Recipe("xp.fft.{fft|ifft}({0} + 1j * {1}, 3, {p}).{real|imag}", "A p B, A p B -> A 3 B"),
    Recipe("xp.fft.{rfft|ihfft}({0}, {4|5}, {p}).{real|imag}", "A p B -> A 3 B"),
    Recipe("xp.fft.{irfft|hfft}({0} * (1 + 2j), {0}.shape[-1], norm='ortho')", "A p -> A p"),
    Recipe("xp.fft.irfft2(xp.fft.rfft2({0}) * {1}, {0}.shape[-2:])", "A p q, . -> A p q"),
    Recipe("xp.fft.{dct|idct|dst|idst}({0}, {2|3|4}, axis={p}, norm='ortho')", "A p B -> A p B"),
    Recipe("xp.fft.{dct|idct|dst|idst}({0}, 1, 3, {p})", "A p B -> A 3 B"),
    Recipe("xp.fft.{fftshift|ifftshift}({0}, {p})", "A p B -> A p B"),
]

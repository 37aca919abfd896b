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
    Recipe("xp.signal.{convolve|correlate}({0}, {1})", "p q, 2 3 -> p+1 q+2"),
    Recipe("xp.signal.fftconvolve({0}, {1}, 'same', -1)", "p q, p 4 -> p q"),
    Recipe(
        "xp.signal.{convolve2d|correlate2d}({0}, {1}, 'same', '{fill|wrap|symm}')",
        "p q, 2 3 -> p q",
    ),
    Recipe(
        "xp.signal.lfilter({1}, xp.concat([xp.ones(1), small({2}) / 2]), {0}, {p})",
        "A p B, 2, 2 -> A p B",
    ),
    Recipe(
        "xp.signal.lfilter([0.5], [1, 0.3 + 0.4j], {0}, zi={1})[0].{real|imag}", "A p, A 1 -> A p"
    ),
    Recipe(
        "xp.ndimage.gaussian_filter({0}, 1.5 + small({1}), mode='{reflect|constant}', radius=2)",
        "p q, . -> p q",
    ),
    Recipe(
        "xp.ndimage.map_coordinates({0}, 2 * small({1}), mode='{mirror|grid-wrap}')",
        "p, 1 q -> q",
        smooth=False,
    ),
]

"""Direction numbers for Sobol's sequences."""

import functools
import itertools
import random
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray


def _product(a: int, b: int, modulus: int) -> int:
    """Of polynomials over GF(2), each held as the bits of an integer."""
    product = 0
    while b:
        if b & 1:
            product ^= a
        a, b = min(a << 1, a << 1 ^ modulus), b >> 1
    return product


def _power_of_x(exponent: int, modulus: int) -> int:
    power = 1
    for bit in f"{exponent:b}":
        power = _product(_product(power, power, modulus), 2 if bit == "1" else 1, modulus)
    return power


def _primitive_polynomials() -> Iterator[int]:
    for degree in itertools.count(1):
        order = 2**degree - 1
        smaller_orders = [each for each in range(1, order) if order % each == 0]
        for candidate in range(2**degree + 1, 2 ** (degree + 1), 2):
            if _power_of_x(order, candidate) == 1 and all(
                _power_of_x(each, candidate) != 1 for each in smaller_orders
            ):
                yield candidate


@functools.lru_cache(maxsize=4)
def direction_numbers(dimensions: int) -> NDArray[np.uint64]:
    """64 for each dimension, as binary fractions.

    The first few of each may be any odd numbers. They come from a fixed seed, not a tuned table.
    """
    choices = random.Random(0)
    rows = [[1 << (63 - bit) for bit in range(64)]]
    for polynomial in itertools.islice(_primitive_polynomials(), max(0, dimensions - 1)):
        degree = polynomial.bit_length() - 1
        taps = [back for back in range(1, degree + 1) if polynomial >> (degree - back) & 1]
        row = [(2 * int(choices.random() * 2**bit) + 1) << (63 - bit) for bit in range(degree)]
        while len(row) < 64:
            value = row[-degree] >> degree
            for back in taps:
                value ^= row[-back]
            row.append(value)
        rows.append(row)
    return np.array(rows[:dimensions], np.uint64)

"""exp and log in plain arithmetic, which vectorizes where a call to the math library would not.

Series are summed in pairs (Estrin's scheme), since a long chain of operations stalls the core.
"""

import math
from typing import Any

import numpy as np

from pgm.jit.arithmetic import floor, multiply_add
from pgm.jit.decorators import helper

_ONE = np.float32(1)
_ROUNDER = np.float32(3 * 2**22 + 127)  # sums with it are whole, and end in a biased exponent
_UNDERFLOW = np.float32(88)  # 88 / ln 2 rounds to 127, whose biased exponent spells zero
_LOG2_E, _LN_2 = np.float32(1 / np.log(2)), np.float32(np.log(2))
_TAYLOR = tuple(np.float32(1 / factorial) for factorial in (2, 6, 24, 120, 720))
FINE_UNDERFLOW = 1023 * math.log(2)
_LN_2_HIGH = math.floor(math.log(2) * 2**32) / 2**32  # its multiples are exact
_LN_2_LOW = 1.9082149292705877e-10
_FINE_TAYLOR = tuple(1 / math.factorial(power) for power in range(12))
_ATANH = tuple(2 / (2 * power + 1) for power in range(12))


@helper
def _split(x: np.float32) -> tuple[np.float32, np.float32]:
    """A power of two p and a small q with exp(−x) = p (1 + q), for x ≥ 0."""
    x = x if x < _UNDERFLOW else _UNDERFLOW
    rounded = multiply_add(x, -_LOG2_E, _ROUNDER)
    rest = multiply_add(_ROUNDER - rounded, _LN_2, -x)
    square = rest * rest
    tail = multiply_add(_TAYLOR[4], square, multiply_add(_TAYLOR[3], rest, _TAYLOR[2]))
    series = multiply_add(tail, square, multiply_add(_TAYLOR[1], rest, _TAYLOR[0]))
    power = np.int32(np.float32(rounded).view(np.int32) << 23).view(np.float32)
    return power, multiply_add(series, square, rest)


@helper
def decay(x: float | np.float32) -> np.float32:
    """exp(−x) for x ≥ 0, to about six digits. It is exactly 0 from 88 on, and at infinity."""
    power, excess = _split(np.float32(x))
    return multiply_add(power, excess, power)


@helper
def rise(x: float | np.float32) -> np.float32:
    """1 − exp(−x) for x ≥ 0, to about six digits however small it is."""
    power, excess = _split(np.float32(x))
    return multiply_add(-power, excess, _ONE - power)


@helper
def unrise(y: float) -> float:
    """The x with 1 − exp(−x) = y, for 0 ≤ y < 1, to about nine digits however small y is."""
    exponent, mantissa = _near_one(1.0 - y)
    z = (1.0 - mantissa if exponent else y) / (1.0 + mantissa)  # −ln(mantissa) = 2 atanh(z)
    square = z * z
    series = _cubic(_ATANH, 0, square) + _ATANH[4] * square**4
    return z * series - exponent * math.log(2.0)


@helper
def fine_decay(x: float) -> float:
    """exp(−x) for x ≥ 0, to 14 digits. It is exactly 0 from 709.1 on, at infinity and at NaN."""
    x = x if x < FINE_UNDERFLOW else FINE_UNDERFLOW
    halvings = floor(x * (1 / math.log(2.0)) + 0.5)
    power = np.int64((1023 - np.int32(halvings)) << 52).view(np.float64)
    return float(power * rest_of_decay(x, halvings))


@helper
def rest_of_decay(x: Any, halvings: Any) -> Any:
    """exp(−x) 2^halvings, where that is near 1, for floats or vectors of them."""
    return _twelve_terms(_FINE_TAYLOR, (halvings * _LN_2_HIGH - x) + halvings * _LN_2_LOW)


@helper
def fine_log(x: float) -> float:
    """ln x for x ≥ 1, to 15 digits. At 0 it is finite."""
    exponent, mantissa = _near_one(x)
    return float(log_near_one(mantissa) + exponent * math.log(2.0))


@helper
def log_near_one(x: Any) -> Any:
    """ln x between √½ and √2, for floats or vectors of them."""
    z = (x - 1.0) / (x + 1.0)
    return z * _twelve_terms(_ATANH, z * z)


@helper
def _near_one(x: float) -> tuple[float, float]:
    """A whole e and an m between √½ and √2, with x = m 2^e."""
    exponent = (np.float64(x * math.sqrt(2.0)).view(np.int64) >> 52) - 1023
    mantissa = np.int64(np.float64(x).view(np.int64) - (exponent << 52)).view(np.float64)
    return float(np.int32(exponent)), float(mantissa)


@helper
def _twelve_terms(series: tuple[float, ...], x: float) -> float:
    fourth = (x * x) * (x * x)
    return _cubic(series, 0, x) + fourth * (_cubic(series, 4, x) + fourth * _cubic(series, 8, x))


@helper
def _cubic(series: tuple[float, ...], at: int, x: float) -> float:
    return (series[at] + series[at + 1] * x) + (x * x) * (series[at + 2] + series[at + 3] * x)

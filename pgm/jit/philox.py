"""Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): random bits that depend on no order.

A draw is named by (key, chain, sweep, ticket), so any thread can compute any of them.
"""

import numpy as np

from pgm.arrays import Array
from pgm.jit.decorators import helper
from pgm.jit.hints import interleave

_LOW = np.uint64(0xFFFFFFFF)
_HALF = np.uint64(32)
_MULTIPLIERS = np.uint64(0xD2511F53), np.uint64(0xCD9E8D57)
_KEY_STEPS = np.uint64(0x9E3779B9), np.uint64(0xBB67AE85)
_Word = np.uint64  # 32 bits, held in 64 so that a product has room


@helper
def philox(key: _Word, a: _Word, b: _Word, c: _Word, d: _Word) -> tuple[_Word, _Word, _Word, _Word]:
    """Four random words for the counter (a, b, c, d) and a 64-bit key."""
    first_key, second_key = key & _LOW, key >> _HALF
    for _ in range(10):
        left, right = _MULTIPLIERS[0] * (a & _LOW), _MULTIPLIERS[1] * (c & _LOW)
        a, b, c, d = (right >> _HALF) ^ b ^ first_key, right, (left >> _HALF) ^ d ^ second_key, left
        first_key, second_key = first_key + _KEY_STEPS[0], second_key + _KEY_STEPS[1]
    return a & _LOW, b & _LOW, c & _LOW, d & _LOW


@helper
def random_bits(room: Array, key: _Word, chain: int, sweep: int, ticket: int, count: int) -> int:
    """Put 32 bits for each of `count` tickets in `room`, and return where they start.

    Ticket t gets word t mod 4 of counter t // 4, so `room` needs 6 places to spare.
    """
    first = ticket >> 2
    for group in range(((ticket & 3) + count + 3) >> 2):
        words = philox(
            key,
            np.uint64(first + group),
            np.uint64(sweep),
            np.uint64(sweep >> 32),
            np.uint64(chain ^ ((first + group) >> 32 << 16)),  # a tiled grid may have 2^50 cells
        )
        room[4 * group] = words[0]
        room[4 * group + 1] = words[1]
        room[4 * group + 2] = words[2]
        room[4 * group + 3] = words[3]
        interleave()
    return ticket & 3


@helper
def uniform(bits: np.uint32) -> np.float64:
    """A number strictly between 0 and 1."""
    return (np.float64(bits) + 0.5) * 2.0**-32


@helper
def pick(weights: Array, bits: np.uint32) -> int:
    """A place with probability in proportion to its weight. Running totals replace the weights."""
    total = 0.0
    for place in range(len(weights)):
        weights[place] = total = total + weights[place]
    threshold, chosen = total * uniform(bits), 0
    for place in range(len(weights) - 1):
        chosen += weights[place] <= threshold
    return chosen

"""A compiled reader for lines of plain numbers.

Arrow and pandas pay time and memory for each column, and a matrix may have a million.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from joblib import cpu_count
from numba import njit
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

_POWERS = np.array([float(10**power) for power in range(23)])  # all that a float holds exactly
_ZERO, _NINE, _MINUS, _PLUS, _QUOTE, _SPACE, _RETURN, _E, _N, _A, _U, _L = b'09-+" \renaul'
_LOWER_CASE = 32


def read_lines(
    data: bytes, bounds: NDArray[np.int64], labels: int, width: int, delimiter: str, decimal: str
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The `width` numbers that follow `labels` cells on each line, which a line feed must end.

    Also returns where each line's labels end, or -1 for a line that holds anything else.
    """
    values, threads = np.empty((len(bounds), width)), min(cpu_count(), 8)
    read = partial(_read_lines, np.frombuffer(data, np.uint8), labels, ord(delimiter), ord(decimal))
    with ThreadPoolExecutor(threads) as pool:
        label_ends = pool.map(read, np.array_split(bounds, threads), np.array_split(values, threads))
        return values, np.concatenate(list(label_ends))


@njit(cache=True, nogil=True)
def _read_lines(
    data: Bytes, labels: int, delimiter: int, decimal: int, bounds: NDArray[np.int64], out: NDArray[np.float64]
) -> NDArray[np.int64]:
    label_ends = np.full(len(bounds), -1)
    for line in range(len(bounds)):
        at, end = bounds[line]
        cells, quoted = 0, False
        while at < end and cells < labels:
            quoted ^= data[at] == _QUOTE
            cells += data[at] == delimiter and not quoted
            at += 1
        if cells == labels and _read_numbers(data, at, end, delimiter, decimal, out[line]):
            label_ends[line] = at - 1
    return label_ends


@njit(cache=True, error_model="numpy")
def _read_numbers(data: Bytes, at: int, end: int, delimiter: int, decimal: int, out: NDArray[np.float64]) -> bool:
    for column in range(len(out)):
        if at > end:
            return False
        while _byte(data, at) == _QUOTE or (_byte(data, at) == _SPACE and delimiter != _SPACE):
            at += 1
        negative = _byte(data, at) == _MINUS
        at += negative
        first, mantissa, exponent = at, 0, 0
        while _ZERO <= _byte(data, at) <= _NINE:
            mantissa = 10 * mantissa + (_byte(data, at) - _ZERO)
            at += 1
        digits = at - first
        if digits > 18:
            return False
        if _byte(data, at) == decimal:
            at += 1
            while _ZERO <= _byte(data, at) <= _NINE:
                if mantissa < 10**17:
                    mantissa = 10 * mantissa + (_byte(data, at) - _ZERO)
                    exponent -= 1
                digits += 1
                at += 1
        if digits:
            if _byte(data, at) | _LOWER_CASE == _E:
                at, power = _read_exponent(data, at + 1)
                if abs(power) > 280:
                    return False
                exponent += power
            is_exact = mantissa < 2**53 and -len(_POWERS) < exponent <= 0
            value = mantissa / _POWERS[-exponent] if is_exact else _scaled(mantissa, exponent)
            out[column] = -value if negative else value
        elif at == first and not negative:
            at += _missing_length(data, at)
            out[column] = np.nan
        else:
            return False
        while _byte(data, at) != delimiter and (
            _byte(data, at) == _QUOTE or _byte(data, at) == _SPACE or _byte(data, at) == _RETURN
        ):
            at += 1
        if at != end and _byte(data, at) != delimiter:
            return False
        at += 1
    return at == end + 1


@njit(inline="always")
def _byte(data: Bytes, at: int) -> int:
    return data[np.uint64(at)]  # unsigned, which spares a test for a negative index


@njit(cache=True)
def _read_exponent(data: Bytes, at: int) -> tuple[int, int]:
    """The position after an exponent, and its value: out of range if it has no digit."""
    sign = -1 if data[at] == _MINUS else 1
    at += data[at] == _MINUS or data[at] == _PLUS
    first, power = at, 0
    while _ZERO <= data[at] <= _NINE and power < 1000:
        power = 10 * power + (data[at] - _ZERO)
        at += 1
    return at, sign * power if at > first else 1000


@njit(cache=True)
def _missing_length(data: Bytes, at: int) -> int:
    """The length of NA, NaN or null at this position, in any case, or 0."""
    if data[at] | _LOWER_CASE != _N:
        return 0
    if data[at + 1] | _LOWER_CASE == _A:
        return 3 if data[at + 2] | _LOWER_CASE == _N else 2
    is_null = data[at + 1] | _LOWER_CASE == _U and data[at + 2] | _LOWER_CASE == _L
    return 4 if is_null and data[at + 3] | _LOWER_CASE == _L else 0


@njit(cache=True, error_model="numpy")
def _scaled(mantissa: int, exponent: int) -> float:
    """mantissa × 10^exponent, for more digits than a float holds, as Python and R write them."""
    if not -len(_POWERS) < exponent <= 0:
        return mantissa * 10.0 ** float(exponent)
    power, rounded = _POWERS[-exponent], float(mantissa)
    quotient = rounded / power
    # Dekker's exact product gives the remainder of that division, which corrects its last digit.
    (quotient_high, quotient_low), (power_high, power_low) = _halves(quotient), _halves(power)
    product = quotient * power
    error = quotient_high * power_high - product + quotient_high * power_low + quotient_low * power_high
    remainder = rounded - product - (error + quotient_low * power_low) + (mantissa - int(rounded))
    return quotient + remainder / power


@njit(cache=True)
def _halves(value: float) -> tuple[float, float]:
    spread = value * (2.0**27 + 1)
    high = spread - (spread - value)
    return high, value - high

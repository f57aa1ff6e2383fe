"""Who gets the cores. A fit runs on one, and lends them all to its few long steps.

It has as many as BLAS had when it began, so a study's workers, which start with one, never compete.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import numba
import scipy.linalg  # noqa: F401 (its own BLAS must be loaded before the pools are looked up)
from loky import cpu_count
from threadpoolctl import ThreadpoolController

from coxbench.cox.algebra import Floats

_LONG = 3e6  # multiplications: about a millisecond, below which handing work over costs more than it saves
_LONG_FOR_BLAS = 3e9  # NumPy's and SciPy's idle threads spin for a while, and slow each other
_THIN = 400  # with fewer rows or columns, a product waits for memory and takes about as long

_cores = ContextVar("cores", default=1)
_blas = cache(lambda: ThreadpoolController().select(user_api="blas"))
_usable = cache(lambda: min(cpu_count(), numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]


@contextmanager
def one_core() -> Iterator[None]:
    """Fits alternate small products and factorisations, which BLAS's threads slow down many times over."""
    token = _cores.set(min([_usable(), *(pool.num_threads for pool in _blas().lib_controllers)]))
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _cores.reset(token)


@contextmanager
def all_cores(work: float) -> Iterator[None]:
    """For a product or a factorisation of about `work` multiplications."""
    if work < _LONG_FOR_BLAS or _cores.get() == 1:
        yield
    else:
        with _blas().limit(limits=_cores.get()):
            yield


def each[Item, Result](function: Callable[[Item], Result], items: Sequence[Item], work: float) -> list[Result]:
    """The results in order. `work` is about the multiplications for one item, which share nothing that changes."""
    if work < _LONG or min(_cores.get(), len(items)) < 2:
        return [function(item) for item in items]
    threads = ThreadPoolExecutor(_cores.get())  # a new thread has one core
    try:
        return list(threads.map(function, items))
    finally:
        threads.shutdown(cancel_futures=True)


def product(left: Floats, right: Floats) -> Floats:
    with all_cores(len(right) * max(len(left), right.shape[1]) * max(min(len(left), right.shape[1]), _THIN)):
        return left @ right

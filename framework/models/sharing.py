"""Lets the models of one split share scaling, Gram matrices, screens and supergenes."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_results: ContextVar[dict[Hashable, Any] | None] = ContextVar("shared_work", default=None)


@contextmanager
def shared_work(enabled: bool = True) -> Iterator[None]:
    """Inside this block, fits on the very same `X` and `y` objects, left unchanged, reuse each other's work."""
    token = _results.set({} if enabled else None)
    try:
        yield
    finally:
        _results.reset(token)


def shared[Result](compute: Callable[[], Result], inputs: tuple[object, ...], settings: Hashable) -> Result:
    """`compute()`, once per block for these `inputs` (by identity) and `settings` (by value)."""
    results = _results.get()
    if results is None:
        return compute()
    key = (tuple(map(id, inputs)), settings)
    if key not in results:
        results[key] = (compute(), inputs)  # holding the inputs keeps their ids from being reused
    return results[key][0]


def is_sharing() -> bool:
    return _results.get() is not None

"""What a plugin may import beyond `coxbench`. extend.pyi lists the names, and docs/extending.md explains them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub("coxbench", __file__)

"""Do genes predict survival better than clinical variables, with which method, and how surely?"""

import lazy_loader

# The names of __init__.pyi are imported on first use, so that `coxbench --help` waits for no large library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

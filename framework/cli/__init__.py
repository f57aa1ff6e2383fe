"""The `coxbench` command."""

import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from coxbench.errors import OUT_OF_MEMORY, CoxbenchError, suggest

COMMANDS = {
    "run": "Compare methods on a cohort, over many training and test sets",
    "fit": "Tune a method on a whole cohort, show what is in the model, and save it",
    "predict": "Give new patients risk scores and survival probabilities",
    "validate": "Judge a saved model on an outside cohort",
    "report": "Print a study's answer again, and rebuild its report.html",
    "ui": "Browse a study's runs in MLflow",
    "list": "Show the methods, datasets, metrics and experiments",
    "check": "Test that a method, dataset or metric keeps the contract",
}

_LEAST_ADDRESS_SPACE = 1.5e9

_EXAMPLES = """\
Options are key=value overrides. `coxbench COMMAND --help` lists them.

  coxbench run experiment=quickstart
  coxbench run -m dataset=breast,dlbcl method=ridge,lasso covariates=genomic,combined
  coxbench ui output=results"""


def main(arguments: Sequence[str] | None = None) -> int:
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows gives redirected output an encoding without ≥ or −
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    if name in ("-h", "--help", "help"):
        commands = "\n".join(f"  {command:<10}{purpose}" for command, purpose in COMMANDS.items())
        print(f"usage: coxbench COMMAND [key=value ...]\n\n{commands}\n\n{_EXAMPLES}")
        return 0
    if name == "--version":
        from importlib.metadata import version

        print(f"coxbench {version('coxbench')}")
        return 0
    show_messages()
    # Searching the libraries for garbage, as they load and on the way out, is a third of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        if name not in COMMANDS:
            raise CoxbenchError(f"There is no command {name!r}. {suggest(name, COMMANDS)}")
        _mind_address_space()
        return import_module(f"{__name__}.commands.{name}").main(rest)
    except (CoxbenchError, OSError, MemoryError) as error:
        print(f"Error: {OUT_OF_MEMORY if isinstance(error, MemoryError) else error}", file=sys.stderr)
        return 1
    except (KeyboardInterrupt, SystemError) as error:
        cause: BaseException | None = error
        while isinstance(cause, SystemError):  # as numba reports a Ctrl-C that came during a kernel
            cause = cause.__cause__
        if not isinstance(cause, KeyboardInterrupt):
            raise
        print("Interrupted.", file=sys.stderr)
        return 130


def _mind_address_space() -> None:
    """`ulimit -v` counts what libraries merely reserve, and they crash without it. Call before importing them."""
    if sys.platform != "linux":
        return
    import resource

    if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) == resource.RLIM_INFINITY:
        return
    if limit < _LEAST_ADDRESS_SPACE:
        raise CoxbenchError(
            f"ulimit -v allows {limit / 1e9:.1f} GB, and coxbench needs {_LEAST_ADDRESS_SPACE / 1e9} GB to start."
        )
    frugal = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    os.environ.update(frugal | dict(os.environ))


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)  # looked up each time, since a progress bar replaces it


def show_messages() -> None:
    log = logging.getLogger("coxbench")
    log.setLevel(logging.INFO)
    if not log.handlers:
        log.addHandler(_ToStderr())

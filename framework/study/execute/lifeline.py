"""Ties a worker to its study. It imports little, so that it takes effect the moment a worker starts."""

import ctypes
import os
import signal
import sys
import threading
import time

_PR_SET_PDEATHSIG = 1


def die_with(parent: int) -> None:
    """loky's workers would outlive a study that is ended by `kill -9`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the study, which then stops its workers
    if sys.platform == "linux":  # the kernel's signal also reaches a fit that hangs holding the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    def watch() -> None:
        if os.name == "nt":  # where an orphan keeps its parent's id
            import psutil

            psutil.wait_procs([psutil.Process(parent)])
        while os.name != "nt" and os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()

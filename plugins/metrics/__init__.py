"""Built-in metrics, registered as strings so that listing them imports none."""

from coxbench import hookimpl
from coxbench.hookspecs import Register

_METRICS: dict[str, str] = {}


@hookimpl
def register_metrics(register: Register) -> None:
    for name, attribute in _METRICS.items():
        register(name, f"{__name__}.{name}:{attribute}")

"""Registers by "module:attribute", so that nothing heavy is imported until a name is used."""

from coxbench import hookimpl
from coxbench.extend import Register


@hookimpl
def register_methods(register: Register) -> None:
    register("sign_average", "coxbench_example.method:SignAverage")


@hookimpl
def register_datasets(register: Register) -> None:
    register("toy", "coxbench_example.dataset:toy")


@hookimpl
def register_metrics(register: Register) -> None:
    register("median_split", "coxbench_example.metric:MEDIAN_SPLIT")

"""`coxbench list`: the names that options can take."""

from importlib.resources import files

from coxbench import registry


def main(arguments: list[str]) -> int:
    for kind in ("method", "dataset", "metric"):
        print(f"{kind}s: {', '.join(registry.entries(kind))}")
    experiments = (file.name.removesuffix(".yaml") for file in (files("coxbench.conf") / "experiment").iterdir())
    print(f"experiments: {', '.join(sorted(experiments))}")
    return 0

"""`coxbench report`: the comparison and report.html, anew from the store."""

from coxbench.cli.config import compose


def main(arguments: list[str]) -> int:
    config = compose(arguments, "report")
    # Late, so that --help and a mistyped option are quick.
    from rich.console import Console

    from coxbench.cli.conclude import present
    from coxbench.report.build import Report
    from coxbench.study.results import open_study
    from coxbench.study.store import Store

    study, reference = open_study(config["output"]), config["reference"]
    with Store(study.output).lock():
        present(Report(study, None if reference is None else str(reference)), Console(highlight=False), force=True)
    return 0

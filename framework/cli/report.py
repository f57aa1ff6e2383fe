"""`coxbench report`: the comparison and report.html, anew from the store."""

from coxbench.cli.config import compose


def main(arguments: list[str]) -> int:
    config = compose(arguments, "report")
    # Late, so that --help and a mistyped option are quick.
    from rich.console import Console

    from coxbench.cli.conclude import present
    from coxbench.report.build import Report
    from coxbench.study.freshness import mark_earlier_data
    from coxbench.study.results import open_study
    from coxbench.study.runner import gather
    from coxbench.study.store import Store

    store, reference = Store(open_study(config["output"]).output), config["reference"]
    store.claim()
    with store.lock():
        mark_earlier_data(store)
        study = gather(store, {})
        present(Report(study, None if reference is None else str(reference)), Console(highlight=False), force=True)
    return 0

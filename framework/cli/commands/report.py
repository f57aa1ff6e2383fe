"""`coxbench report`: the comparison and report.html, anew from the store."""

from pathlib import Path

from coxbench.cli.config import compose


def main(arguments: list[str]) -> int:
    config = compose(arguments, "report")
    # Late, so that --help and a mistyped option are quick.
    from coxbench.cli.summary import present
    from coxbench.report.build import Report
    from coxbench.study.execute.dispatch import gather
    from coxbench.study.store.folder import Store
    from coxbench.study.store.results import open_study

    store, reference = Store(open_study(config["output"]).output), config["reference"]
    store.claim()
    with store.lock():
        present(report := Report(gather(store, {}), None if reference is None else str(reference)))
        report.write(force=True)
    print(f"\nReport: {Path(config['output']) / 'report.html'}")
    return 0

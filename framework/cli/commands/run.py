"""`coxbench run`: a study, or a sweep gathered into one."""

import shlex
from contextlib import ExitStack
from pathlib import Path

from coxbench.cli.config import CommandLine, Config
from coxbench.study.execute.processes import TRACKER, WORKER, started_ahead


def main(arguments: list[str]) -> int:
    with ExitStack() as processes:
        with CommandLine(arguments, "run", sweeps=True).open() as line:
            configs = line.jobs()
            if not line.has_launcher:
                processes.enter_context(started_ahead(*_roles(configs[0])))
            # Late, so that --help and a mistyped option are quick.
            from coxbench.cli.asked_for import check_parameters
            from coxbench.cli.launch import finish, launch, prepare

            check_parameters(configs)
            run = prepare(configs, command := shlex.join(["coxbench", "run", *arguments]))
            run.begin(configs[0]["force"])
            if line.has_launcher:
                launch(run, line, command, configs)
        if not line.has_launcher:
            run.fit()
        return finish(run, configs[0])


def _roles(config: Config) -> list[tuple[str, ...]]:
    """Those that a new study is sure to need."""
    if config["workers"] == 0 or config["cluster"] or Path(str(config["output"]), "store").expanduser().exists():
        return []
    return [WORKER, *[TRACKER] * (isinstance(config["tracking"], dict) and config["tracking"]["enabled"] is True)]

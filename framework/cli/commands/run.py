"""`coxbench run`: a study, or a sweep gathered into one."""

import shlex
from contextlib import ExitStack

from coxbench.cli.config import CommandLine
from coxbench.study.execute.processes import started_ahead


def main(arguments: list[str]) -> int:
    with ExitStack() as processes:
        with CommandLine(arguments, "run", sweeps=True).open() as line:
            configs = line.jobs()
            first, tracking = configs[0], configs[0]["tracking"]
            is_local = not (line.has_launcher or first["workers"] == 0 or first["cluster"])
            is_tracked = isinstance(tracking, dict) and tracking["enabled"] is True
            processes.enter_context(started_ahead(first["output"], is_local, is_tracked))
            # Late, so that --help and a mistyped option are quick.
            from coxbench.cli.asked_for import check_parameters
            from coxbench.cli.launch import finish, launch, prepare

            check_parameters(configs)
            run = prepare(configs, command := shlex.join(["coxbench", "run", *arguments]))
            run.begin(first["force"])
            if line.has_launcher:
                launch(run, line, command, configs)
        if not line.has_launcher:
            run.fit()
        return finish(run, first)

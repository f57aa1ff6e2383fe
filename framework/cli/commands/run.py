"""`coxbench run`: a study, or a sweep gathered into one."""

import shlex

from coxbench.cli.config import CommandLine


def main(arguments: list[str]) -> int:
    with CommandLine(arguments, "run", sweeps=True).open() as line:
        configs = line.jobs()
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

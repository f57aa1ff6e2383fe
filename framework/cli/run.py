"""`coxbench run`: a study, or a sweep gathered into one."""

import shlex

from coxbench.cli.config import CommandLine


def main(arguments: list[str]) -> int:
    with CommandLine(arguments, "run", sweeps=True).open() as line:
        configs = line.jobs()
        from coxbench.cli.session import Session  # late, so that --help and a mistyped option are quick

        session = Session(configs, shlex.join(["coxbench", "run", *arguments]))
        if line.has_launcher:
            session.launch(line)
    if not line.has_launcher:
        session.fit()
    return session.conclude()

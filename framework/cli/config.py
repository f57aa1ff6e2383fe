"""Composes a command's options from conf/NAME.yaml and the command line.

It calls Hydra's compose API, since `@hydra.main` refuses flags between overrides.
"""

import argparse
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from coxbench import registry
from coxbench.cli import COMMANDS
from coxbench.cli.overrides import as_override, decoded, expand
from coxbench.errors import CoxbenchError, suggest

type Config = dict[str, Any]

_GROUPS: tuple[registry.Kind, ...] = ("dataset", "method")


def compose(arguments: list[str], command: str) -> Config:
    """The options of a command that does not sweep. `dataset=NAME` arrives as `{"dataset": NAME, **options}`."""
    with CommandLine(arguments, command).open() as line:
        return line.jobs()[0]


class CommandLine:
    """Reads the flags, loads loose plugin files, and composes a config for each job."""

    def __init__(self, arguments: list[str], command: str, *, sweeps: bool = False) -> None:
        parser = argparse.ArgumentParser(
            prog=f"coxbench {command}",
            description=f"{COMMANDS.get(command)}.",
            epilog=f"overrides, with their defaults:\n{_documented_options(command)}".replace("%", "%%"),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        parser.add_argument("overrides", nargs="*", metavar="key=value")
        if sweeps:
            parser.add_argument("-m", "--multirun", action="store_true", help="sweep over values such as a,b")
        parser.add_argument("-cd", "--config-dir", metavar="DIR", help="a folder with configs of your own")
        parser.add_argument("-c", "--cfg", choices=["job"], help="print the options and stop")
        self.command, self.flags = command, parser.parse_intermixed_args(arguments)
        self.sweep: bool = getattr(self.flags, "multirun", False)
        self.has_launcher = False

    @contextmanager
    def open(self) -> Iterator[CommandLine]:
        with (
            hydra.initialize_config_module("coxbench.conf", "coxbench", version_base="1.3"),
            _readable_errors(),
        ):
            self._parser = OverridesParser.create(GlobalHydra.instance().config_loader())
            typed = [*self.flags.overrides, *self._search_path()]
            self.overrides = [as_override(_stored(one), self._parser, sweep=self.sweep) for one in typed]
            self._read_experiments()
            yield self

    def jobs(self) -> list[Config]:
        configs = [self._compose(job) for job in expand(self.overrides, self._parser)]
        if self.flags.cfg:
            print("---\n".join(map(OmegaConf.to_yaml, configs)), end="")
            raise SystemExit(0)
        return configs

    def launch(self, job: Callable[[DictConfig], Any]) -> list[Any]:
        """Hands the sweep to the launcher named by `hydra/launcher=`, and returns what each job returned."""
        app = GlobalHydra.instance().hydra
        assert app
        batches = app.multirun(self.command, job, [*self.overrides, "hydra.mode=MULTIRUN", "hydra.sweeper.params=null"])
        return [done.return_value for batch in batches for done in batch]

    def _search_path(self) -> list[str]:
        if not self.flags.config_dir:
            return []
        if not (folder := Path(self.flags.config_dir).resolve()).is_dir():
            raise CoxbenchError(f"There is no folder {self.flags.config_dir}.")
        return [f"hydra.searchpath=['file://{folder.as_posix()}']"]

    def _read_experiments(self) -> None:
        """Plugins come first, since their names are choices. An experiment may name them, a launcher and a sweep."""
        early = [one for one in self.overrides if re.match(r"\+*(plugins|experiment|hydra[./][\w.]+)=", one)]
        setups = set()
        for job in expand(early, self._parser) if early else ():
            config = hydra.compose(self.command, job, return_hydra_config=True)
            add_plugins(as_plain(OmegaConf.masked_copy(config, "plugins")))
            chosen, sweep = config.hydra.runtime.choices, config.hydra.sweeper.get("params") or {}
            if chosen["hydra/sweeper"] != "basic":
                raise CoxbenchError("A sweeper would tune on the test sets. To search a range, use tuner=optuna.")
            setups.add((config.hydra.launcher._target_, *(f"{key}={values}" for key, values in sweep.items())))
        if len(setups) > 1:
            raise CoxbenchError("These experiments have different launchers or sweeps. Run them one at a time.")
        launcher, *swept = setups.pop() if setups else ("BasicLauncher",)
        self.has_launcher = not launcher.endswith("BasicLauncher")
        self.overrides[:0] = (as_override(one, self._parser, sweep=True) for one in swept)
        store = ConfigStore.instance()
        for group in _GROUPS:
            for name in registry.entries(group):
                store.store(name, {group: name}, group=group)

    def _compose(self, overrides: list[str]) -> Config:
        for key, _, name in (one.partition("=") for one in overrides):
            if key in _GROUPS and name != "null" and name not in registry.entries(key):
                registry.lookup(key, name.strip("'"))  # its message knows of plugins that failed to load
        try:
            return as_plain(hydra.compose(self.command, overrides))
        except HydraException as error:
            if unknown := re.match(r"Could not override '([^']+)'", str(error)):
                known = [*_keys(as_plain(hydra.compose(self.command))), *self._groups()]
                raise CoxbenchError(f"There is no option {unknown[1]!r}. {suggest(unknown[1], known)}") from None
            raise

    def _groups(self) -> list[str]:
        return [*_GROUPS, "experiment"] if self.command == "run" else []


def as_plain(config: DictConfig) -> Config:
    plain = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    assert isinstance(plain, dict)
    return {str(key): value for key, value in decoded(plain).items()}


def as_list(value: Any) -> list[Any]:
    """One value may stand for a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def add_plugins(config: Config) -> None:
    for path in as_list(config.get("plugins")):
        registry.add_plugin_file(str(path))


def _keys(config: Config) -> Iterator[str]:
    for key, value in config.items():
        yield from (f"{key}.{inner}" for inner in value) if value and isinstance(value, dict) else [key]


def _stored(argument: str) -> str:
    """Makes `experiment=my/study.yaml` a choice that Hydra knows."""
    key, _, value = argument.partition("=")
    if key.lstrip("+") != "experiment":
        return argument
    if value.endswith((".yaml", ".yml")) and Path(value).is_file():
        ConfigStore.instance().store("from_file", OmegaConf.load(value), group="experiment", package="_global_")
        value = "from_file"
    return f"experiment={value}"


def _documented_options(command: str) -> str:
    """The lines of conf/COMMAND.yaml after its defaults list, whose comments are the help."""
    text = files("coxbench.conf").joinpath(f"{command}.yaml").read_text(encoding="utf-8")
    options = re.sub(r"(?m)^defaults:\n( .*\n)*", "", text).strip()
    return "\n".join(f"  {line}".rstrip() for line in options.splitlines())


@contextmanager
def _readable_errors() -> Iterator[None]:
    try:
        yield
    except MissingConfigException as error:
        group, _, name = (error.missing_cfg_file or "").rpartition("/")
        raise CoxbenchError(f"There is no {group or 'config'} {name!r}. {suggest(name, error.options or ())}") from None
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        cause = f" {error.__cause__}" if error.__cause__ else ""
        raise CoxbenchError(f"{error}{cause}".strip()) from None

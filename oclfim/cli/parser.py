"""Parsers made from the option groups, so that the shell and Python have the same options."""

import argparse
import dataclasses
import sys
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

import configargparse

from oclfim.cli import COMMANDS
from oclfim.errors import UsageError
from oclfim.options import flag

STORE_HELP = "a folder of the store; give one for each disk"


class Parser(configargparse.ArgumentParser):
    def __init__(self, command: str, usage: str, groups: Iterable[Any] = ()) -> None:
        super().__init__(
            prog=f"oclfim {command}",
            usage=f"oclfim {command} {usage}",
            description=COMMANDS[command][1].capitalize() + ".",
            epilog="Any option can also come from a line such as `min-support = 1%` in the --config file, or from "
            "a variable such as OCLFIM_MIN_SUPPORT. The command line wins over variables, and they win over the file.",
            auto_env_var_prefix="OCLFIM_",
            add_config_file_help=False,
            add_env_var_help=False,
            allow_abbrev=False,
        )
        self.add_argument(
            "--config", is_config_file=True, metavar="FILE", env_var="OCLFIM_CONFIG", help="read options from this file"
        )
        for group in groups:
            self._add_group(group)

    def add_inputs(self, store_required: bool = False) -> None:
        self.add_argument("inputs", nargs="*", metavar="INPUT", help="files of transactions; - is standard input")
        self.add_argument("--store", action="append", metavar="DIR", required=store_required, help=STORE_HELP)

    def options(self, arguments: Sequence[str]) -> dict[str, Any]:
        """Keywords for the Python function. Its `source` is the list of inputs, if there are any."""
        parsed, extra = self.parse_known_args(list(arguments))
        options = {name: value for name, value in vars(parsed).items() if value is not None and name != "config"}
        # argparse takes only one run of inputs, so those that follow an option come back as unknown.
        unknown = [word for word in extra if "inputs" not in options or (word.startswith("-") and word != "-")]
        if unknown:
            self.error(f"unrecognized arguments: {' '.join(unknown)}")
        if inputs := options.pop("inputs", []) + extra:
            options["source"] = inputs
        self._prefer_nearer(options, arguments, "min_support", "min_count")
        return options

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. `{self.prog} --help` lists the options.")

    def _prefer_nearer(self, options: dict[str, Any], arguments: Sequence[str], *rivals: str) -> None:
        """Of two ways to say one thing, that on the command line overrides that of a variable or a file."""
        typed = {name for name in rivals for word in arguments if word.partition("=")[0] == flag(name)}
        for name in set(rivals) - typed if typed else ():
            options.pop(name, None)

    def _add_group(self, group: Any) -> None:
        section = self.add_argument_group(group.__doc__.splitlines()[0].rstrip(".").lower())
        for field in dataclasses.fields(group):
            argument = dict(field.metadata["argument"])
            if field.default is False:
                argument["action"] = "store_true"
            elif argument.get("action") == "boolean":
                argument["action"] = argparse.BooleanOptionalAction
            text = field.metadata["help"].replace("%", "%%") or argparse.SUPPRESS
            section.add_argument(
                *field.metadata["flags"], flag(field.name), dest=field.name, default=None, help=text, **argument
            )


def tell(outcome: Any, line: object, profile: bool) -> None:
    """Report on standard error: the outcome's notes, its profile if asked for, and one line of summary."""
    for text in (
        *(f"oclfim: {note}" for note in outcome.notes),
        *([outcome.profile] if profile else []),
        f"oclfim: {line}",
    ):
        print(text, file=sys.stderr)

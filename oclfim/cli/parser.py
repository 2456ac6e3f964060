"""Parsers made from the option groups, so that the shell and Python have the same options."""

import argparse
import dataclasses
import difflib
import os
from collections.abc import Callable, Sequence
from typing import IO, Any, NoReturn

import configargparse

from oclfim.cli import COMMANDS, say
from oclfim.core.errors import UsageError
from oclfim.core.options import flag, groups, pick
from oclfim.runtime.ranks import Cluster, open_ranks

STORE_HELP = "a folder of the store; give one for each disk"
PREFIX = "OCLFIM_"


class _ConfigLines(configargparse.DefaultConfigFileParser):
    """The library's syntax, but a repeated option adds up, as on the command line, and a fault names its line."""

    parser: "Parser"

    def parse(self, stream: IO[str]) -> dict[str, Any]:
        actions = self.parser.actions()
        settings: dict[str, Any] = {}
        for number, line in enumerate(stream, 1):
            place = f"{stream.name}, line {number}"
            try:
                found = super().parse([line])
            except configargparse.ConfigFileParserException:
                found = None
            if found is None or "\0" in line:
                raise UsageError(f"{place}: this is not a setting. Write lines such as `min-support = 1%`, in UTF-8.")
            for key, value in found.items():
                option = flag(key.removeprefix("--"))
                if option not in actions or option in ("--config", "--help"):
                    raise UsageError(f"{place}: {self.parser.unknown(option)}")
                if isinstance(actions[option], argparse._AppendAction):
                    value = settings.get(option, []) + (value if isinstance(value, list) else [value])
                settings[option] = value
        return settings


class Parser(configargparse.ArgumentParser):
    def __init__(self, command: str, usage: str, keywords: Any = None) -> None:
        """`keywords` is the class that declares the keywords of the command's function."""
        summary = COMMANDS[command][1]
        super().__init__(
            prog=f"oclfim {command}",
            usage=f"oclfim {command} {usage}",
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog="Any option can also come from a line such as `min-support = 1%` in the --config file, or from "
            "a variable such as OCLFIM_MIN_SUPPORT. The command line wins over variables, and they win over the file.",
            auto_env_var_prefix=PREFIX,
            config_file_parser_class=_ConfigLines,
            config_file_open_func=_open_config,
            add_config_file_help=False,
            add_env_var_help=False,
            allow_abbrev=False,
        )
        self._config_file_parser.parser = self
        self._inputs_or_store = False
        self.add_argument(
            "--config", is_config_file=True, metavar="FILE", env_var="OCLFIM_CONFIG", help="read options from this file"
        )
        for group in groups(keywords) if keywords else ():
            self._add_group(group)

    def add_inputs(self, store_required: bool = False) -> None:
        self._inputs_or_store = not store_required
        self.add_argument("inputs", nargs="*", metavar="INPUT", help="files of transactions; - is standard input")
        self.add_argument("--store", action="append", metavar="DIR", required=store_required, help=STORE_HELP)

    def options(self, arguments: Sequence[str]) -> dict[str, Any]:
        """Keywords for the Python function. Its `source` is the list of inputs, if there are any."""
        cut = arguments.index("--") if "--" in arguments else len(arguments)
        words, only_inputs = list(arguments[:cut]), list(arguments[cut + 1 :])
        names = {PREFIX + spelling[2:].replace("-", "_").upper() for spelling in self.actions()}
        variables = {name: value for name, value in os.environ.items() if name in names and value}
        if variables or any(word.startswith("--config") for word in words):
            parsed, extra = self.parse_known_args(words, env_vars=variables)
        else:  # ConfigArgParse's own work grows with the square of the options, and takes 3% of a small job
            parsed, extra = argparse.ArgumentParser.parse_known_args(self, words)
        options = {name: value for name, value in vars(parsed).items() if value is not None and name != "config"}
        # argparse takes only one run of inputs, so those that follow an option come back as unknown.
        for word in extra:
            if word.startswith("-") and word != "-":
                raise UsageError(self.unknown(word.partition("=")[0]))
        if "inputs" not in options and extra + only_inputs:
            self.error(f"unrecognized arguments: {' '.join(extra + only_inputs)}")
        if inputs := options.pop("inputs", []) + extra + only_inputs:
            options["source"] = inputs

        def distance(name: str) -> int:
            typed = name == "source" or any(word.partition("=")[0] == flag(name) for word in words)
            return 0 if typed else 1 if PREFIX + name.upper() in variables else 2

        # Of two ways to say one thing, the command line's overrides a variable's, and that the file's.
        for rivals in [("min_support", "min_count"), *[("source", "store")] * self._inputs_or_store]:
            if all(name in options for name in rivals) and len(set(map(distance, rivals))) > 1:
                del options[max(rivals, key=distance)]
        return options

    def actions(self) -> dict[str, argparse.Action]:
        return {spelling: action for action in self._actions for spelling in action.option_strings}

    def unknown(self, option: str) -> str:
        close = [other for other in difflib.get_close_matches(option, self.actions(), 1, 0.75) if other != option]
        remedy = f"Did you mean {close[0]}?" if close else f"`{self.prog} --help` lists the options."
        return f"`{self.prog}` has no option {option}. {remedy}"

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message.rstrip('.')}. `{self.prog} --help` lists the options.")

    def _add_group(self, group: Any) -> None:
        section = self.add_argument_group(group.__doc__.splitlines()[0].rstrip(".").lower())
        for field in dataclasses.fields(group):
            if not field.metadata:  # a keyword that `add_inputs` spells
                continue
            argument = dict(field.metadata["argument"])
            if field.default is False:
                argument["action"] = "store_true"
            elif argument.get("action") == "boolean":
                argument["action"] = argparse.BooleanOptionalAction
            text = field.metadata["help"].replace("%", "%%") or argparse.SUPPRESS
            section.add_argument(
                *field.metadata["flags"], flag(field.name), dest=field.name, default=None, help=text, **argument
            )


def _open_config(path: str) -> IO[str]:
    return open(path, encoding="utf-8-sig", errors="surrogateescape")


def tell(outcome: Any, line: object, profile: bool) -> None:
    """Report on standard error: the outcome's notes, its profile if asked for, and one line of summary."""
    for text in (
        *(f"oclfim: {note}" for note in outcome.notes),
        *([outcome.profile] if profile else []),
        f"oclfim: {line}",
    ):
        say(text)


def run_job(
    parser: Parser, function: Callable[..., Any], arguments: Sequence[str], line: Callable[[Any], object] = str
) -> None:
    """Call a function that reads inputs and writes results, by default to standard output. `line` sums it up."""
    parser.add_inputs()
    options = {"output": "-"} | parser.options(arguments)
    result = function(**options)
    summary = getattr(result, "summary", result)
    with open_ranks(pick(Cluster, options)) as ranks:
        if ranks.leads:
            tell(summary, line(summary), "profile" in options)

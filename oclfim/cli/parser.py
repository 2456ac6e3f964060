"""Parsers made from the option groups, so that the shell and Python have the same options."""

import argparse
import dataclasses
import difflib
import os
from collections.abc import Sequence
from typing import IO, Any, NoReturn

import configargparse

from oclfim.cli import named, say
from oclfim.cli.commands import COMMANDS
from oclfim.core.errors import UsageError
from oclfim.core.options import flag, groups

STORE_HELP = "a folder of the store; give one for each disk"
PREFIX = "OCLFIM_"
NOT_OVERRIDDEN = ("where", "outcome_where", "group_by", "outcome", "sheet")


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
    def __init__(self, name: str, reads: bool = False, needs_store: bool = False) -> None:
        """A command that `reads` takes inputs, or a store in their place unless it `needs_store` as well."""
        command = COMMANDS[name]
        super().__init__(
            prog=f"oclfim {name}",
            usage=f"oclfim {name} {command.usage}",
            description=f"{command.summary[0].upper()}{command.summary[1:]}. For example:\n\n"
            f"  oclfim {name} {command.example}",
            epilog="Any option can also come from a line `some-option = value` in the --config file, or from\n"
            "a variable OCLFIM_SOME_OPTION. The command line wins over variables, and they win over the file.",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            auto_env_var_prefix=PREFIX,
            config_file_parser_class=_ConfigLines,
            config_file_open_func=_open_config,
            add_config_file_help=False,
            add_env_var_help=False,
            add_help=False,
            allow_abbrev=False,
        )
        self._config_file_parser.parser = self
        self._inputs_or_store = reads and not needs_store
        self.usual = self.add_argument_group("what most people need")
        if reads:
            inputs_help = "files, folders or quoted globs of transactions; - is standard input"
            self.usual.add_argument("inputs", nargs="*", metavar="INPUT", help=inputs_help)
        if command.keywords:
            self._add_groups(groups(named("api", command.keywords)), command.usual.split())
        if reads or needs_store:
            self.usual.add_argument("--store", action="append", metavar="DIR", required=needs_store, help=STORE_HELP)
        last = self.add_argument_group("other options")
        config_help = "read options from this file"
        last.add_argument("--config", is_config_file=True, metavar="FILE", env_var="OCLFIM_CONFIG", help=config_help)
        last.add_argument("-h", "--help", action="help", help="show this help")

    def options(self, arguments: Sequence[str]) -> dict[str, Any]:
        """Keywords for the Python function. Its `source` is the list of inputs, if there are any."""
        cut = arguments.index("--") if "--" in arguments else len(arguments)
        words, only_inputs = list(arguments[:cut]), list(arguments[cut + 1 :])
        names = {
            getattr(own, "env_var", None) or PREFIX + key[2:].replace("-", "_").upper()
            for key, own in self.actions().items()
        }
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

    def actions(self) -> dict[str, Any]:
        return {spelling: action for action in self._actions for spelling in action.option_strings}

    def unknown(self, option: str) -> str:
        close = [other for other in difflib.get_close_matches(option, self.actions(), 1, 0.75) if other != option]
        remedy = f"Did you mean {close[0]}?" if close else f"`{self.prog} --help` lists the options."
        return f"`{self.prog}` has no option {option}. {remedy}"

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message.rstrip('.')}. `{self.prog} --help` lists the options.")

    def _add_groups(self, all_groups: Sequence[Any], usual: Sequence[str]) -> None:
        """The `usual` options come first, and the others under the first line of their group's docstring."""
        fields = {field.name: field for group in all_groups for field in dataclasses.fields(group)}
        for name in usual:
            _add_option(self.usual, fields[name])
        for group in all_groups:
            section = self.add_argument_group(group.__doc__.splitlines()[0].rstrip(".").lower())
            for field in dataclasses.fields(group):
                if field.metadata and field.name not in usual:  # the others are the inputs and the store
                    _add_option(section, field)


class _Once(argparse._StoreAction):
    """For an option that a user may expect to add up. Keeping only its last value would give a wrong answer."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, value: Any, spelling: str | None = None) -> None:
        if (earlier := getattr(namespace, self.dest)) not in (None, value):
            if not self.dest.endswith("where"):
                raise UsageError(f"{spelling} takes one value, and was given {earlier!r} and {value!r}. Choose one.")
            value = f"({earlier}) AND ({value})"
        setattr(namespace, self.dest, value)


def _add_option(section: Any, field: dataclasses.Field) -> None:
    argument = dict(field.metadata["argument"])
    if field.default is False:
        argument["action"] = "store_true"
    elif argument.get("action") == "boolean":
        argument["action"] = argparse.BooleanOptionalAction
    elif field.name in NOT_OVERRIDDEN:
        argument["action"] = _Once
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

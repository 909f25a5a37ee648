"""The command line, made from the catalog.

Function `a_b` is the command `a-b`. Its arguments stand in the SQL's order, and its options are
flags. Each value is left in the namespace under its parameter's name.
"""

import argparse
import difflib
import os
from importlib import metadata
from pathlib import Path
from typing import Any, NoReturn

from duckdb_psi.cli import catalog, help, home
from duckdb_psi.cli.catalog import Function, Parameter, Role, flag
from duckdb_psi.cli.output import formats_of
from duckdb_psi.messages import listed, printable

# The extension's settings, without their prefix: the name of each one's value, and its meaning.
SETTINGS = {
    "home": ("FOLDER", "this side's state ($PSI_HOME, or ~/.local/share/psi)"),
    "master_key_file": ("FILE", "the master key ($PSI_MASTER_KEY_FILE, or in the home)"),
    "memory_limit": ("SIZE", "what a call may hold before it uses the disk (512MiB)"),
    "threads": ("N", "threads for cryptography (one for each processor)"),
    "timeout": ("SECONDS", "how long to wait for a silent partner (60)"),
}
# Options that may also stand without their flag, after the other arguments.
BARE_OPTIONS = ("identity", "source")
DEMO_OPTIONS = ("key", "kind", "region", "max_invalid")


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation in a script would break when a flag is added.
        super().__init__(**{**options, "allow_abbrev": False})

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"psi: {printable(message)} (see {self.prog} --help)\n")


def parse() -> argparse.Namespace:
    functions = {function.command: function for function in catalog.functions().values()}
    commands = ["demo", *functions]
    parser = main_parser(commands)
    args = parser.parse_args()
    args.command, *words = args.command
    if args.command not in commands:
        near = difflib.get_close_matches(args.command, commands, n=1)
        hint = f"; the nearest is {near[0]}" if near else ""
        parser.error(f"there is no command '{args.command}'{hint}")
    args.function = functions.get(args.command)
    own = function_parser(args.function) if args.function else demo_parser()
    add_settings(own)
    return own.parse_intermixed_args(words, args)


def main_parser(commands: list[str]) -> Parser:
    parser = Parser(
        prog="psi",
        usage="psi COMMAND ...    (psi COMMAND --help tells more)",
        description=f"Private set intersection on files.\n\n{help.listing(commands)}",
        epilog="The exit status is 75 for a failure that is worth a retry, 2 for a wrong command\n"
        "line, and 1 for any other failure.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"psi {version()}")
    parser.add_argument("command", metavar="COMMAND", nargs=argparse.PARSER, help=argparse.SUPPRESS)
    add_settings(parser)
    parser.set_defaults(**dict.fromkeys(SETTINGS))
    parser.set_defaults(
        home=home.default(), master_key_file=os.environ.get("PSI_MASTER_KEY_FILE") or None
    )
    return parser


def function_parser(function: Function) -> Parser:
    parser = command_parser(function.command)
    for parameter in function.parameters:
        add_parameter(parser, function, parameter)
    if function.name == "join":
        meaning = "add the publisher's shared columns to our rows"
        parser.add_argument("--with-shared", action="store_true", help=meaning)
    if function.name == "rotate_identity":
        # Other commands show their usage when they are typed alone.
        meaning = "yes, destroy the present identity"
        parser.add_argument("--confirm", action="store_true", required=True, help=meaning)
    if function.named_with(Role.ROWS):
        add_reader_options(parser)
    if function.name != "serve":
        add_output(parser, function)
    parser.usage = short_usage(parser, function)
    return parser


def demo_parser() -> Parser:
    parser = command_parser("demo")
    parser.add_argument("publisher_file", metavar="PUBLISHER_FILE", help=help.FILE)
    parser.add_argument("querier_file", metavar="QUERIER_FILE", help="its matches are printed")
    publish = catalog.functions()["publish"]
    for parameter in publish.parameters:
        if parameter.name in DEMO_OPTIONS:
            add_parameter(parser, publish, parameter)
    parser.add_argument("--querier-key", metavar="COLUMN", help="its key, if named otherwise")
    add_reader_options(parser)
    add_output(parser, catalog.functions()["join"])
    parser.usage = "psi demo PUBLISHER_FILE QUERIER_FILE --key COLUMN --kind KIND [options]"
    return parser


def command_parser(command: str) -> Parser:
    return Parser(prog=f"psi {command}", description=help.summary(command))


def add_parameter(parser: Parser, function: Function, parameter: Parameter) -> None:
    name = parameter.name
    value = help.value_name(parameter)
    meaning = help.meaning(function, parameter)
    hidden = argparse.SUPPRESS
    if not parameter.optional:
        parser.add_argument(name, metavar=value, help=meaning)
    elif name in BARE_OPTIONS:
        parser.add_argument(flag(name), help=hidden)
        parser.add_argument(name, metavar=value, nargs="?", default=hidden, help=meaning)
    elif parameter.type == "Boolean":
        parser.add_argument(flag(name), action="store_const", const="true", help=meaning)
        negation = flag(f"no_{name}")
        parser.add_argument(negation, dest=name, action="store_const", const="false", help=hidden)
    else:
        parser.add_argument(flag(name), metavar=value, required=parameter.needed, help=meaning)


def short_usage(parser: Parser, function: Function) -> str:
    """Only what must be given: some commands have forty flags."""
    words = [parser.prog]
    for parameter in function.parameters:
        value = help.value_name(parameter)
        if parameter.needed:
            words.append(f"{flag(parameter.name)} {value}" if parameter.optional else value)
        elif parameter.name in BARE_OPTIONS:
            words.append(f"[{value}]")
    return " ".join([*words, "[options]"])


def add_reader_options(parser: Parser) -> None:
    meaning = "the encoding of a text file that is not UTF-8, such as windows-1252"
    parser.add_argument("--encoding", help=meaning)
    parser.add_argument("--sheet", help="the sheet of a workbook, if several have the columns")


def add_output(parser: Parser, function: Function) -> None:
    meaning = f"write the result to a {listed(formats_of(function), 'or')} file"
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help=meaning)


def add_settings(parser: Parser) -> None:
    """They may stand before the command or after it."""
    group = parser.add_argument_group("settings")
    for name, (value, meaning) in SETTINGS.items():
        group.add_argument(
            flag(name), type=not_empty, default=argparse.SUPPRESS, metavar=value, help=meaning
        )


def not_empty(text: str) -> str:
    # An unset shell variable must not turn the current folder into a home.
    if not text:
        raise argparse.ArgumentTypeError("needs a value")
    return text


def version() -> str:
    try:
        return metadata.version("duckdb-psi")
    except metadata.PackageNotFoundError:
        return "(not installed)"

"""The extension words its errors for SQL. Here they get the command's words instead."""

import re

import duckdb

from duckdb_psi.cli import catalog
from duckdb_psi.cli.catalog import flag
from duckdb_psi.messages import one_line

# EX_TEMPFAIL of sysexits.h, which schedulers know.
RETRY_STATUS = 75
RETRY_CAUSE = "[cause: network, worth a retry]"

# An apostrophe within a word starts no quotation.
QUOTED = r"""(?<!\w)'(?:[^']|''|'(?=\w))*'|"[^"]*\""""
# Not a part of a longer name, or of a path.
START = r"(?<![\w/.-])"
END = r"(?![\w/-]|\.\w)"
SQL_WORDS = re.compile(
    rf"""(?P<quoted>{QUOTED})
    | (?:SELECT\ \*\ FROM\ )? {START} psi\.(?P<function>\w+) {END}
      (?: \( (?P<arguments>(?:{QUOTED}|[^()'"])*) \) )?
    | {START} (?P<option>\w+)\ := (?:\ (?P<switch>true|false)\b)?
    | {START} (?P<name>[a-z]+(?:_[a-z]+)+) {END}
    | (?P<subject>^[a-z]+) (?=\ (?:must|needs?|takes|and)\ )""",
    re.VERBOSE,
)
PHRASES = {
    " and GROUP BY": "",
    "the setting psi_": "psi_",
    "the option sheet": "--sheet",
    "the option encoding": "--encoding",
}
SETTINGS = ("psi_home", "psi_master_key_file", "psi_memory_limit", "psi_threads", "psi_timeout")


def explained(error: BaseException) -> str:
    line = one_line(error)
    return in_flags(line) if isinstance(error, duckdb.Error) else line


def exit_status(line: str) -> int:
    return RETRY_STATUS if line.endswith(RETRY_CAUSE) else 1


def in_flags(message: str) -> str:
    """What stands in quotes is somebody's data, and stays."""
    return SQL_WORDS.sub(reworded, in_phrases(message))


def in_phrases(message: str) -> str:
    """Enough for the reader's messages, which name a file's columns without quotes."""
    for phrase, ours in PHRASES.items():
        message = message.replace(phrase, ours)
    return re.sub(r"^columns := ", "the list ", message)


def reworded(found: re.Match[str]) -> str:
    if function := catalog.functions().get(found["function"]):
        arguments = re.findall(rf"""(?:{QUOTED}|[^,'"])+""", found["arguments"] or "")
        return " ".join(["psi", function.command, *(in_flags(a.strip()) for a in arguments)])
    if option := found["option"]:
        return flag(f"no_{option}" if found["switch"] == "false" else option)
    name = found["name"] or found["subject"]
    if name in SETTINGS:
        return flag(name.removeprefix("psi_"))
    parameters = [
        parameter
        for function in catalog.functions().values()
        for parameter in function.parameters
        if parameter.name == name
    ]
    if not parameters:
        return found[0]
    return flag(name) if all(parameter.optional for parameter in parameters) else name.upper()

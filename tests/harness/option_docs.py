"""`make option-docs`: writes the option table into the man page and the completions."""

import itertools
import re
from pathlib import Path
from typing import Callable, Iterator, NamedTuple

from harness.programs import BUILD, ROOT, run

SUBCOMMANDS = ("top", "record", "report", "diff", "daemon", "history", "list")

# What to offer as a value, where the placeholder does not spell it out. Each completion script
# knows the kinds that start with @.
OFFERS = {
    "pid": "@process",
    "uid": "@user",
    "event": "@event",
    "output": "@file",
    "input": "@file",
    "symfs": "@folder",
    "dir": "@folder",
    "push-credentials": "@file",
    "theme": "@theme",
    "control": "fd: fifo:",
    "sort": "symbol dso comm pid tid cpu srcline reason cgroup user title",
    "format": "txt folded json svg pprof data",
}


class Option(NamedTuple):
    section: str
    letter: str
    name: str
    value: str
    subcommands: str
    help: str

    def flags(self) -> list[str]:
        return [flag for flag in (f"-{self.letter}", f"--{self.name}") if flag.strip("-")]

    def is_optional(self) -> bool:
        return self.value.startswith("[")

    def offer(self) -> str:
        return OFFERS.get(self.name) or " ".join(re.findall("[a-z]+", self.value))


def option_table() -> list[Option]:
    lines = run([BUILD / "tests/tools/list_options"]).stdout.splitlines()
    return [Option(*(field.strip() for field in line.split("\t"))) for line in lines]


def options_of(subcommand: str) -> list[Option]:
    return [option for option in option_table() if subcommand in option.subcommands.split()]


def man_page() -> Iterator[str]:
    for section, options in itertools.groupby(option_table(), lambda option: option.section):
        yield f".SS {section}"
        for option in options:
            flags = ", ".join(rf"\fB{flag}\fR" for flag in option.flags())
            value = re.sub("[A-Z]+", r"\\fI\g<0>\\fR", option.value)
            yield ".TP"
            yield f"{flags}{'' if option.is_optional() else ' '}{value}".strip().replace("-", r"\-")
            yield option.help.replace(" -", r" \-")
            yield f"[{', '.join(option.subcommands.split())}]"


def bash() -> Iterator[str]:
    for subcommand in SUBCOMMANDS:
        yield f"    {subcommand}) options=("
        for option in options_of(subcommand):
            kind = "optional" if option.is_optional() else "value" if option.value else "none"
            entry = f"{kind} {option.offer()}".strip()
            yield "        " + " ".join(f"[{flag}]='{entry}'" for flag in option.flags())
        yield "    ) ;;"


def zsh() -> Iterator[str]:
    for subcommand in SUBCOMMANDS:
        yield f"    {subcommand}) options=("
        for option in options_of(subcommand):
            offer = option.offer().replace(":", r"\:")
            action = f"_symtop_{offer[1:]}" if "@" in offer else f"({offer})" if offer else " "
            for flag in option.flags():
                joint = "=-" if option.is_optional() else "=" if "--" in flag else "+"
                value = f"{'::' if option.is_optional() else ':'}{option.name}:{action}"
                parts = (joint, value) if option.value else ("", "")
                yield f'        "*{flag}{parts[0]}[{option.help}]{parts[1]}"'
        yield "    ) ;;"


def fish() -> Iterator[str]:
    for option in option_table():
        words = [f"complete -c symtop -n '__symtop_in {option.subcommands}'"]
        words += [f"-s {option.letter}"] if option.letter else []
        words += [f"-l {option.name}"] if option.name else []
        words += ["-x"] if option.value and not option.is_optional() else []
        if offer := option.offer():
            words += [f"-a '(__symtop_{offer[1:]})'" if "@" in offer else f"-a '{offer}'"]
        yield " ".join([*words, f'-d "{option.help}"'])


FILES: dict[Path, Callable[[], Iterator[str]]] = {
    ROOT / "docs/symtop.1": man_page,
    ROOT / "docs/completions/symtop.bash": bash,
    ROOT / "docs/completions/symtop.zsh": zsh,
    ROOT / "docs/completions/symtop.fish": fish,
}


def refreshed(path: Path) -> str:
    """The file's text, with new lines between its two marks."""
    lines = path.read_text().splitlines()
    start, end = (i for i, line in enumerate(lines) if "`make option-docs`" in line)
    return "\n".join([*lines[: start + 1], *FILES[path](), *lines[end:], ""])


if __name__ == "__main__":
    for file in FILES:
        file.write_text(refreshed(file))

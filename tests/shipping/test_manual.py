"""--help, the man page, the completions and docs/options.md agree with the option table."""

import os
import re

import pytest
from harness.option_docs import FILES, OFFERS, SUBCOMMANDS, option_table, options_of, refreshed
from harness.programs import BUILD, ROOT, SYMTOP, run
from harness.terminal import terminal

COMPLETIONS = ROOT / "docs/completions"
FLAG = r"(?<![\w-])--?[A-Za-z][\w-]*"


def flags_of(options):
    return {flag for option in options for flag in option.flags()}


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_written_parts_are_up_to_date(path):
    assert path.read_text() == refreshed(path), "run `make option-docs`"


@pytest.mark.parametrize("subcommand", SUBCOMMANDS)
def test_help_lists_the_subcommands_options(subcommand):
    text = run([SYMTOP, subcommand, "--help"]).stdout
    heads = re.findall(r"^ {2,6}(-\w, --\S+|-[\w-]+)", text, re.M)
    assert set(re.findall(FLAG, " ".join(heads))) == flags_of(options_of(subcommand))


def test_the_options_page_has_every_option_and_no_other():
    page = (ROOT / "docs/options.md").read_text()
    first_cells = " ".join(re.findall(r"^\| (`-.*?) \|(?= )", page, re.M))
    rows = " ".join(re.findall(r"^\| `-.*", page, re.M))
    flags = flags_of(option_table())
    assert set(re.findall(FLAG, first_cells)) <= flags <= set(re.findall(FLAG, rows))


def test_the_man_page_is_well_formed(need):
    assert not run([need("mandoc"), "-Tlint", "-Wwarning", ROOT / "docs/symtop.1"]).stdout
    text = re.sub(".\b", "", run(["mandoc", "-Tascii", ROOT / "docs/symtop.1"]).stdout)
    assert set(re.findall(FLAG, text)) == flags_of(option_table())


@pytest.mark.parametrize("name", ["sort", "format"])
def test_every_choice_is_offered_and_accepted(name):
    command = [SYMTOP, "record", "-o", "-", "--format=txt"]
    complaint = run([*command, f"--{name}=?", "true"], status=2).stderr
    choices = re.search(r"(?:[\w.]+, )+[\w.]+ or [\w.]+", complaint)[0]
    offered = OFFERS[name].split()
    assert len(offered) == len(re.split(", | or ", choices))
    for word in offered:
        run([*command, f"--{name}={word}", "true"])


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_every_bundled_theme_is_offered(shell):
    offered = re.search("default light[a-z -]*", (COMPLETIONS / f"symtop.{shell}").read_text())[0]
    assert set(offered.split()) == {path.stem for path in (ROOT / "themes").iterdir()}


START_UP = {
    "bash": (
        ["bash", "--norc"],
        f". /usr/share/bash-completion/bash_completion; . {COMPLETIONS}/symtop.bash",
    ),
    "zsh": (["zsh", "-f"], "fpath=($PWD $fpath); autoload compinit; compinit -uD"),
    "fish": (
        ["fish", "--no-config"],
        f"set fish_autosuggestion_enabled 0; source {COMPLETIONS}/symtop.fish",
    ),
}
TYPED_AND_COMPLETED = [
    ("rec", "record"),
    ("--no-inh", "--no-inherit"),
    ("record --overw", "record --overwrite"),
    ("report --inp", "report --input"),
    ("--scope th", "--scope thread"),
    ("--threads=pa", "--threads=package"),
    ("record -e cpu-cl", "record -e cpu-clock"),
    ("--theme high", "--theme high-contrast"),
    ("-u nobo", "-u nobody"),
    ("report -i spi", "report -i spike.data"),
    ("report spi", "report spike.data"),
    ("diff spi", "diff spike.data"),
    ("hist", "history"),
    ("daemon --dir sys", "daemon --dir sysroot/"),
    ("--symfs sys", "--symfs sysroot/"),
    ("record -- sha256s", "record -- sha256sum"),
]


@pytest.mark.parametrize("shell", START_UP)
def test_completion_in_a_real_shell(need, tmp_path, shell):
    need(shell)
    command, start_up = START_UP[shell]
    (tmp_path / "_symtop").symlink_to(COMPLETIONS / "symtop.zsh")
    (tmp_path / "spike.data").touch()
    (tmp_path / "sysroot").mkdir()
    environment = {"HOME": tmp_path, "XDG_CONFIG_HOME": tmp_path, "PATH": f"{BUILD}:{os.defpath}"}
    with terminal(command, 200, env=environment, cwd=tmp_path) as screen:
        screen.type(f"{start_up}; echo loaded | tr l L\r")
        screen.wait_for("^Loaded")
        for typed, completed in TYPED_AND_COMPLETED:
            screen.type(f"symtop {typed}\t")
            screen.wait_for(f"symtop {completed}")
            screen.press("C-u")
            screen.wait_gone(f"symtop {completed}")

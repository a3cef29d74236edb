"""Themes, colour depths and the configuration file, as they reach a terminal."""

import re

import pytest
from harness.programs import ROOT, SYMTOP, workload
from harness.terminal import terminal
from screen import scene as scenes
from screen.picture import cells
from screen.scene import playing

THEMES = sorted(path.stem for path in (ROOT / "themes").glob("*.theme"))


def styles(pane):
    pane.wait_for("lookup")
    return [style for row in cells(pane.text(colours=True)) for _, style in row]


def colours(pane):
    return {c for s in styles(pane) for c in (s.foreground, s.background) if c is not None}


def selected_style(pane):
    pane.wait_for("^>")
    return next(row[0][1] for row in cells(pane.text(colours=True)) if row and row[0][0] == ">")


def configured(folder, text):
    (folder / "symtop").mkdir(exist_ok=True)
    (folder / "symtop/config").write_bytes(text)
    return {"XDG_CONFIG_HOME": folder}


def test_t_goes_through_the_themes_and_each_looks_different():
    assert THEMES == ["colorblind", "default", "high-contrast", "light", "monochrome"]
    looks = {}
    with playing(scenes.server()) as pane:
        for name in THEMES[2:] + THEMES[:2]:
            pane.press("T")
            pane.wait_for(f"Theme: {name}")
            looks[name] = frozenset(colours(pane))
    assert len(set(looks.values())) == len(THEMES)
    assert not looks["monochrome"]


@pytest.mark.parametrize("term, most", [("tmux-256color", 255), ("screen", 7)])
def test_colours_fit_the_terminal(term, most):
    with playing(scenes.server(), env={"TERM": term}) as pane:
        assert most // 2 < max(colours(pane)) <= most


@pytest.mark.parametrize("env", [{"NO_COLOR": "1"}, {"TERM": "vt100"}])
def test_without_colours_the_cursor_is_reversed(env):
    with playing(scenes.server(), "theme=light", env=env) as pane:
        assert not colours(pane)
        assert 7 in selected_style(pane).emphasis


def test_a_locale_without_utf8_gets_ascii():
    with playing(scenes.server(), env={"LC_ALL": "C"}) as pane:
        assert pane.wait_for("Index<~>::lookup(.*\n)*.*quit").isascii()


def test_the_users_theme_keeps_the_defaults_it_leaves_out(tmp_path):
    env = configured(tmp_path, b"theme = mine\n")
    (tmp_path / "symtop/themes").mkdir()
    (tmp_path / "symtop/themes/mine.theme").write_text("selected = red on #ff8700\nhot = rouge\n")
    with playing(scenes.server(), width=200, env=env) as pane:
        pane.wait_for(r"mine\.theme:2: unexpected 'rouge'")
        style = selected_style(pane)
        assert (style.foreground, style.background) == (1, 208)
        assert 203 in colours(pane)


def test_a_windows_configuration_applies_around_its_bad_lines(tmp_path):
    text = (
        b"\xef\xbb\xbf[Screen]\r\nTheme = Light\r\n\r\n"
        b"[keys]\r\n  flame = x F3\r\nnonsense\r\nhelp = Ctrl-A\r\nteleport = t\r\n"
        b"[defaults]\r\nwindow = 5s\r\n"
    )
    with playing(scenes.server(), width=200, height=60, env=configured(tmp_path, text)) as pane:
        screen = pane.wait_for(r"symtop/config:6: expected .*1 more.*\n.*quit")
        assert "[last 5s]" in screen and "Ctrl-A help" in screen and " x Flame " in screen
        assert selected_style(pane).background == 153
        pane.press("F3")
        pane.wait_for("▸all")
        pane.press("!")
        pane.wait_for("symtop/config:8: unknown action 'teleport'")
        pane.press("C-a")
        pane.wait_for(r"x F3 +flame graph")


def test_the_program_takes_its_defaults_from_the_file(tmp_path):
    env = configured(tmp_path, b"[defaults]\nfreq = 499\nwindow = 1s\n")
    with terminal([SYMTOP, "--", workload("split"), 30], width=120, env=env) as pane:
        pane.wait_for(r"499 Hz(.*\n)*.*\[last 1s\]")


def test_an_unknown_theme_is_refused_before_the_command_runs(tmp_path):
    with terminal([SYMTOP, "--theme", "neon", "--", "touch", tmp_path / "ran"], 200) as pane:
        assert pane.status() == 2
        pane.wait_for("no theme is named 'neon'; choose " + ", ".join(THEMES))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("term", ["dumb", "no-such-terminal"])
def test_an_unusable_terminal_names_the_way_out(term):
    with terminal([SYMTOP, "--", "true"], 200, env={"TERM": term}) as pane:
        assert pane.status() == 1
        pane.wait_for(f"{term}.*--stdio")


def test_the_manual_names_every_action_and_role():
    def names(source, pattern):
        found = re.findall(pattern, (ROOT / source).read_text())
        assert len(found) > 40
        return found

    for name in names("ui/config/actions.c", r'\[ACTION_\w+\] =\s+\{"([a-z-]+)"'):
        assert f"`{name}`" in (ROOT / "docs/screen.md").read_text()
    for name in names("ui/config/theme.c", r'\[ROLE_\w+\] =\s+\{"([a-z0-9-]+)"'):
        assert f"`{name}`" in (ROOT / "docs/themes.md").read_text()
        assert f"\n{name} = " in (ROOT / "themes/default.theme").read_text()

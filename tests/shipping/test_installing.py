"""Installed in each way, with the source gone, symtop profiles a program and finds its themes."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness.programs import ROOT, SANITIZED, run, workload

pytestmark = [
    pytest.mark.skipif(SANITIZED, reason="builds programs of its own"),
    pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout"),
]


def make(folder, *arguments):
    """Apart from the make that runs the tests, and unoptimised, to be quick."""
    environment = {"PATH": os.environ["PATH"], "HOME": os.environ.get("HOME", "/")}
    command = ["make", f"-j{os.cpu_count()}", "CFLAGS=-O0", *arguments]
    return run(command, cwd=folder, env=environment, timeout=900)


def files_below(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def check_installation(prefix):
    symtop = prefix / "bin/symtop"
    table = run([symtop, "--stdio", "--", workload("split"), 0.5]).stdout
    assert "sixty" in table

    # Another installation on this machine would have the bundled themes too.
    themes = prefix / "share/symtop/themes"
    assert files_below(themes) == files_below(ROOT / "themes")
    (themes / "light.theme").rename(themes / "only-here.theme")
    configuration = prefix / "home/symtop/config"
    configuration.parent.mkdir(parents=True)
    configuration.write_text("theme = absent\n")
    environment = {**os.environ, "XDG_CONFIG_HOME": str(prefix / "home")}
    complaint = run([symtop, "--stdio", "--", "true"], env=environment).stderr
    assert re.search("no theme is named 'absent'; choose .*default.*only-here", complaint)


@pytest.fixture(scope="module")
def from_tarball(tmp_path_factory):
    """A folder with an installation in prefix/, and the package."""
    folder = tmp_path_factory.mktemp("tarball")
    make(ROOT, "dist", f"BUILD={folder}")
    run(["tar", "-xf", *folder.glob("symtop-*.tar.gz"), "-C", folder])
    (source,) = (path for path in folder.iterdir() if path.is_dir())
    make(source, "install", f"PREFIX={folder}/prefix")
    if shutil.which("dpkg-shlibdeps"):
        make(source, "deb")
        shutil.move(*source.glob("build/symtop_*.deb"), folder / "symtop.deb")
    shutil.rmtree(source)
    return folder


def test_from_the_tarball(from_tarball):
    check_installation(from_tarball / "prefix")


def test_from_the_package(from_tarball, need, tmp_path):
    need("dpkg-shlibdeps")
    package = from_tarball / "symtop.deb"
    run(["dpkg-deb", "--extract", package, tmp_path])
    assert {
        "usr/share/man/man1/symtop.1.gz",
        "usr/lib/systemd/system/symtop.service",
        "usr/share/bash-completion/completions/symtop",
        "usr/share/zsh/vendor-completions/_symtop",
        "usr/share/fish/vendor_completions.d/symtop.fish",
    } <= files_below(tmp_path)
    check_installation(tmp_path / "usr")

    linked = re.findall(
        r"NEEDED.*\[(.*)]", run(["readelf", "-d", tmp_path / "usr/bin/symtop"]).stdout
    )
    depends = run(["dpkg-deb", "--field", package, "Depends"]).stdout.split(",")
    architecture = run(["dpkg", "--print-architecture"]).stdout.strip()
    names = [f"{dependency.split()[0]}:{architecture}" for dependency in depends]
    provided = {Path(path).name for path in run(["dpkg", "--listfiles", *names]).stdout.split()}
    assert linked and set(linked) <= provided
    assert any(name.startswith("libcapstone.so") for name in provided)


def test_from_a_clone_with_a_packagers_settings(need, tmp_path):
    source, stage = tmp_path / "source", tmp_path / "with space"
    run(["git", "clone", "--quiet", f"file://{ROOT}", source])
    places = [f"DESTDIR={stage}", "PREFIX=/opt/symtop"]
    flags = ["CFLAGS=-O0 -frecord-command-line", "LDFLAGS=-Wl,-rpath,/from-ldflags", "WERROR=1"]
    make(source, "install", f"CC={need('clang')}", *flags, *places)
    prefix = Path(shutil.copytree(stage / "opt/symtop", tmp_path / "moved"))

    own_theme = stage / "opt/symtop/share/symtop/themes/own.theme"
    own_theme.touch()
    make(source, "uninstall", *places)
    assert files_below(stage) == {str(own_theme.relative_to(stage))}

    shutil.rmtree(source)
    check_installation(prefix)
    program = (prefix / "bin/symtop").read_bytes()
    assert all(mark in program for mark in (b"clang", b"-frecord-command-line", b"/from-ldflags"))

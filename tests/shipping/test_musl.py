"""The sources compile against musl's headers. Debian has no libraries to link them with."""

import sysconfig
from pathlib import Path

import pytest

from harness.programs import BUILD, ROOT, SANITIZED, run

INCLUDE = Path("/usr/include")
MACHINE = INCLUDE / sysconfig.get_config_var("MULTIARCH")
LIBRARIES = """linux asm asm-generic elfutils *elf.h dwarf.h z*.h lzma* ini.h jansson* protobuf-c
    *curses*.h unctrl.h term.h bpf libunwind* capstone curl sqlite3.h""".split()


@pytest.mark.skipif(SANITIZED, reason="it runs none of the program")
def test_the_sources_need_nothing_of_glibc(need, tmp_path):
    headers = {path.name: path for name in LIBRARIES for path in INCLUDE.glob(name)}
    headers |= {path.name: path for name in LIBRARIES for path in MACHINE.glob(name)}
    del headers["elf.h"]
    # As on Fedora and Alpine, these lie in no folder of their own.
    headers |= {path.name: path for path in (INCLUDE / "libiberty").iterdir()}
    # Alpine has it in bsd-compat-headers.
    (tmp_path / "sys").mkdir()
    headers["sys/queue.h"] = MACHINE / "sys/queue.h"
    for name, path in headers.items():
        (tmp_path / name).symlink_to(path)
    flags = f"-DNCURSES_WIDECHAR -isystem {tmp_path} -isystem {tmp_path}/capstone"
    rule = "check: ; @$(CC) $(SOURCE_FLAGS) -Wall -Werror -fsyntax-only $(SOURCES)"
    settings = [f"CC={need('musl-gcc')}", f"BUILD={BUILD}", f"LIBRARY_CFLAGS={flags}"]
    run(["make", "-C", ROOT, *settings, "--eval", rule, "check"])

"""A made-up library in made-up toolkits, and ways to generate and compile its bindings."""

import subprocess
from pathlib import Path

import pytest

from generator import cli

TREE = Path(cli.__file__).resolve().parent.parent

CONFIG = """\
headers = ["widget.h"]
uses = []
soname = "libwidget.so.{major}"
%s
[version]
major = "1"

[status]
type = "widgetStatus"
"""

# Three lines, so a test's own text starts on line 4.
PREAMBLE = """\
#include <stdint.h>
typedef enum { WIDGET_OK, WIDGET_BAD } widgetStatus;
extern "C" {
"""


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def compile_errors(source, scratch, *, sys, toolkit_version, include):
    """What g++ says of `source`, with generated files from `sys` and the rest from the tree."""
    root = scratch / "include"
    (root / "belay").mkdir(parents=True, exist_ok=True)
    if not (root / "belay/sys").exists():
        (root / "belay/sys").symlink_to(sys)
        (scratch / "tree").mkdir()
        (scratch / "tree/belay").symlink_to(TREE)
    (root / "belay_toolkit.h").write_text(f"#define BELAY_TOOLKIT_VERSION {toolkit_version}\n")
    (scratch / "main.cc").write_text(source)
    command = ["g++", "-std=c++20", "-fsyntax-only", "-Wall", "-Wextra", "-Werror", "main.cc"]
    command += ["-DBELAY_ABI_REQUIRED", f"-I{root}", f"-I{scratch / 'tree'}"]
    command += [f"-isystem{include}", f"-isystem{include}/cccl"]
    return subprocess.run(command, cwd=scratch, text=True, capture_output=True).stderr


class Widget:
    def __init__(self, folder, capsys):
        self.folder, self._capsys = folder, capsys
        self.config, self.bindings = folder / "widget.toml", folder / "bindings"
        self.configure("")

    def configure(self, top_level, tables=""):
        self.config.write_text(CONFIG % top_level + tables)

    def header(self, version=13000):
        return self.folder / f"cuda{version}/include/widget.h"

    def install(self, text, version=13000):
        header = self.header(version)
        header.parent.mkdir(parents=True, exist_ok=True)
        header.with_name("cuda_runtime_api.h").write_text(f"#define CUDART_VERSION {version}\n")
        header.write_text(f"{PREAMBLE}{text}\n}}\n")

    def run(self, *options, version=13000):
        """Returns the exit status and everything printed."""
        toolkit = self.header(version).parent.parent
        status = cli.main(["--config", str(self.config), "--toolkit", str(toolkit), *options])
        return status, "".join(self._capsys.readouterr())

    def generate(self, text, version=13000):
        self.install(text, version)
        status, printed = self.run(version=version)
        assert status == 0, printed
        return printed

    def errors(self, source, version=13000):
        return compile_errors(
            f'#include "belay/sys/widget.h"\nnamespace sys = belay::sys;\n{source}',
            self.folder,
            sys=self.bindings,
            toolkit_version=version,
            include=self.header(version).parent,
        )

    def abi_errors(self, version=13000):
        return self.errors('#include "belay/sys/generated/widget/abi_check.cc"', version)


@pytest.fixture
def widget(tmp_path, capsys):
    return Widget(tmp_path, capsys)

"""The options, the config file, and what a run may touch."""

import pytest
from conftest import snapshot

from generator import cli


def test_check_writes_nothing_and_names_the_files_that_differ(widget):
    widget.generate("void widgetReset();")
    assert widget.run("--check")[0] == 0
    edited = widget.bindings / "generated/widget/general.cc"
    edited.write_text(edited.read_text() + "// An edit.\n")
    before = snapshot(widget.bindings)
    status, printed = widget.run("--check")
    assert status == 1
    assert printed.endswith("is out of date:\n  generated/widget/general.cc\n")
    assert snapshot(widget.bindings) == before


def test_condas_layout_and_relative_paths_work_under_bazel_run(widget, monkeypatch):
    widget.generate("void widgetReset();")
    conda = widget.folder / "conda/targets/sbsa-linux"
    conda.mkdir(parents=True)
    widget.header().parent.rename(conda / "include")
    monkeypatch.setenv("BUILD_WORKING_DIRECTORY", str(widget.folder))
    assert cli.main(["--toolkit", "conda", "--config", "widget.toml", "--out", "my out"]) == 0
    assert snapshot(widget.folder / "my out") == snapshot(widget.bindings)


def test_headers_outside_the_toolkit_are_found_through_include(widget):
    widget.install("void widgetReset();")
    widget.header().rename(widget.folder / "widget.h")
    status, printed = widget.run()
    assert (status, printed.split(" in ")[0]) == (2, f"{widget.config}:1: there is no widget.h")
    assert widget.run("--include", str(widget.folder))[0] == 0


def test_a_folder_that_is_no_toolkit_is_refused(widget):
    status, printed = widget.run()
    assert status == 2
    assert "not a CUDA toolkit: no cuda_runtime_api.h" in printed


def test_a_hand_written_file_is_never_replaced_or_removed(widget):
    widget.install("void widgetReset();")
    (widget.bindings / "generated/widget").mkdir(parents=True)
    for name in ("widget.h", "generated/widget/notes.txt"):
        (widget.bindings / name).write_text("mine")
    assert "is not a generated file" in widget.run()[1]
    assert set(snapshot(widget.bindings).values()) == {b"mine"}
    (widget.bindings / "widget.h").unlink()
    assert widget.run()[0] == 0
    assert (widget.bindings / "generated/widget/notes.txt").exists()


def test_a_damaged_history_is_refused_with_its_line(widget):
    widget.generate("void widgetReset();")
    history = widget.bindings / "generated/widget/api.jsonl"
    first, rest = history.read_text().split("\n", 1)
    history.write_text(f"{first}\n<<<<<<< ours\n{rest}")
    assert widget.run()[1].startswith(f"{history}:2: damaged")


@pytest.mark.parametrize(
    ("top_level", "tables", "message"),
    [
        ('sonames = "x"', "", ":4: `sonames` is not a known key"),
        ('also_bind = ["cuda_runtime_api.h"]', "", ":4: none of `headers` includes cuda_runtime"),
        ('ignore = [".*"]', "", ":1: these declare no function"),
        ('linked = "yes"', "", ":4: `linked` must be a bool"),
        ("title = '\"; evil(); \"'", "", ":4: `title` has"),
        ('ignore = ["("]', "", ":4: `ignore` has a bad regular expression"),
        ("title = ", "", ": Invalid value (at line 4"),
        ('same_version_as = "cublas"', "", ":4: `same_version_as` needs `version.function`"),
        ("", 'describe = "widgetWhy"', ":10: the headers declare no function `widgetWhy`"),
        ("", 'describe = "widgetReset"', ":10: `widgetReset` is void(), which does not fit"),
        ("", 'injected = "WIDGET_OK"', ":10: widgetStatus has no failure `WIDGET_OK`"),
        ("", 'codes = { kBusy = ["WIDGET_BUSY"] }', ":10: `WIDGET_BUSY` matches no widgetStatus"),
        ("", '[topics]\ntypes = "."', ":11: a topic cannot be called `types`"),
    ],
)
def test_a_mistake_in_the_config_is_named(widget, top_level, tables, message):
    widget.install("void widgetReset();")
    widget.configure(top_level, tables)
    status, printed = widget.run()
    assert status == 2
    assert printed.startswith(f"{widget.config}{message}")
    assert not widget.bindings.exists()

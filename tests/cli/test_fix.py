"""`convscope fix`, and what it does to files."""

import json
import shutil
import subprocess

import pytest

import guiapp
from guiapp.cli import main
from guiapp.core.errors import EditError
from guiapp.formats.patches.patch import Change, Patch

BROKEN = """\
# café
import torch
from torch import nn
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.größe, self.fc = nn.Conv2d(3, 4, 3), nn.Linear(144, 2)  # é
    def forward(self, x):
        return self.fc(self.größe(x).flatten(1))
Net()(torch.zeros(1, 3, 12, 12))"""
SAVED = {
    "plain": lambda text: f"{text}\n".encode(),
    "no last line end": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "mixed": lambda text: text.replace("\n", "\r\n", 3).encode(),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "latin-1": lambda text: text.replace("größe", "conv").encode("latin-1"),
}


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "my net.py").write_bytes(BROKEN.encode())
    return path


def test_it_lists_fixes_with_their_patches_and_writes_nothing(path, capsys):
    assert main(["fix", path.name]) == 1
    listing = capsys.readouterr().out
    assert "1. Give fc in_features 400." in listing
    assert "my net.py, line 7" in listing
    assert "nn.Linear(400, 2)  # é" in listing
    assert [*path.parent.iterdir()] == [path]
    assert main(["shapes", path.name]) == 1
    assert "  1. Give fc in_features 400.\n" in capsys.readouterr().out


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_writing_changes_no_other_byte_and_keeps_a_copy(saved, path):
    path.write_bytes(saved(BROKEN))
    assert main(["fix", path.name, "--write"]) == 0
    assert path.read_bytes() == saved(BROKEN.replace("144", "400"))
    assert path.with_suffix(".py.orig").read_bytes() == saved(BROKEN)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_git_applies_the_picked_patch(saved, path, capsysbinary):
    path.write_bytes(saved(BROKEN))
    assert main(["fix", path.name, "--pick", "1"]) == 0
    subprocess.run(["git", "apply", "-"], input=capsysbinary.readouterr().out, check=True)
    assert path.read_bytes() == saved(BROKEN.replace("144", "400"))


def test_an_earlier_copy_is_kept(path):
    path.with_suffix(".py.orig").write_text("mine")
    main(["fix", path.name, "--write"])
    assert path.with_suffix(".py.orig").read_text() == "mine"
    assert path.with_suffix(".py.orig2").read_bytes() == BROKEN.encode()


def test_a_file_that_changed_meanwhile_is_left_alone(path):
    fix = guiapp.analyse(guiapp.load(path)).problems[0].fixes[0]
    path.write_text("newer")
    with pytest.raises(EditError, match="has changed since it was read"):
        fix.written[0].write(keeps_copies=True)
    assert [each.read_text() for each in path.parent.iterdir()] == ["newer"]


def test_a_pick_that_is_not_there(path, capsys):
    assert main(["fix", path.name, "--pick", "99", "--write"]) == 2
    assert "There is no fix 99" in capsys.readouterr().err


def test_a_notebook_is_not_written(path, capsys):
    cell = {"cell_type": "code", "source": BROKEN, "metadata": {}, "outputs": []}
    (notebook := path.with_suffix(".ipynb")).write_text(text := json.dumps({"nbformat": 4, "cells": [cell]}))
    assert main(["fix", notebook.name, "--write"]) == 2
    assert "notebook" in capsys.readouterr().err
    assert notebook.read_text() == text


def test_a_network_file_is_fixed_too(path):
    layers = [{"type": "input", "shape": [1, 8]}, {"name": "fc", "type": "linear", "in_features": 4, "out_features": 2}]
    (network := path.with_name("net.convscope.json")).write_text(json.dumps({"layers": layers}))
    assert main(["fix", network.name, "--write"]) == 0
    assert guiapp.load(network)["fc"].in_features == 8


@pytest.mark.parametrize("context", [0, 2])
def test_a_hunk_is_headed_by_the_line_that_changes(context):
    patch = Patch((Change("a.py", None, "a\nb\nc\nd\n", "a\nb\nc\nD\n"),))
    assert patch.shown(context) == ["a.py, line 4", *[" b", " c"][:context], "-d", "+D"]

"""`shapes --depth`, and the table in a terminal. The counts of parameters are torchvision's."""

import csv
import json
import sys

import pytest

import guiapp
from guiapp.cli import main
from guiapp.formats.tables import shape_table
from guiapp.formats.terminal import Room
from tests.helpers import conv, network


@pytest.fixture
def shapes(tmp_path, capsys):
    path = tmp_path / "net.convscope.json"
    path.write_text(json.dumps(guiapp.example("resnet-50").to_dict()))

    def run(*options):
        main(["shapes", str(path), *options])
        return capsys.readouterr().out

    return run


def test_depth_folds_the_table(shapes):
    stage = next(line for line in shapes("--depth", "1").splitlines() if line.startswith("layer3 × 6"))
    assert "7,098,368" in stage and "36%" in stage
    assert "\n  layer3.5 " in shapes("--depth", "2") and "  conv2 " not in shapes("--depth", "2")


@pytest.mark.parametrize("depth", ["1", "2", "99", "all"])
def test_the_rows_of_a_csv_add_up_at_any_depth(shapes, depth):
    table = list(csv.DictReader(shapes("--depth", depth, "--format", "csv").splitlines()))
    assert list(table[0]) == ["Layer", "Type", "Output", "Field", "Jump", "Parameters", "MACs", "Memory"]
    assert sum(int(row["Parameters"]) for row in table) == 25_557_032


def test_json_keeps_its_keys_and_gains_the_blocks(shapes):
    folded = json.loads(shapes("--depth", "1", "--format", "json"))
    assert [(block["name"], block["params"]) for block in folded.pop("blocks")][2] == ("layer3", 7_098_368)
    assert folded == json.loads(shapes("--format", "json"))


def test_an_error_shows_through_a_folded_row():
    net = network((1, 4, 8, 8), conv("a.one"), conv("a.two", 9))
    assert "two does not fit" in shape_table(guiapp.analyse(net), depth=1)


@pytest.mark.parametrize("depth", ["0", "-1", "two"])
def test_a_depth_is_a_positive_number(depth, capsys):
    try:
        status = main(["shapes", "x", "--depth", depth])
    except SystemExit as stop:
        status = stop.code
    assert status == 2 and "from 1, or all" in capsys.readouterr().err


@pytest.mark.parametrize("columns", [60, 80, 100, 132])
@pytest.mark.parametrize("depth", [None, 2])
def test_the_table_fits_a_terminal_and_keeps_every_shape(columns, depth):
    text = shape_table(guiapp.analyse(guiapp.example("resnet-50")), depth=depth, room=Room(columns, True))
    assert max(map(len, text.splitlines())) <= columns
    assert "25,557,032" in text and "1×1024×14×14" in text.replace(" × ", "×")


def test_only_a_terminal_loses_columns(shapes, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert "Memory" in shapes().splitlines()[0]
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "No room for Memory" in shapes()
    assert "Memory" in shapes("--wide").splitlines()[0]

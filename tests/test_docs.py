"""The manual's snippets run, its links lead somewhere, and its layer reference matches the code."""

import contextlib
import io
import re
import shlex
import shutil
from dataclasses import MISSING
from pathlib import Path
from unittest import mock

import pytest

from guiapp.cli import SUBCOMMANDS, main
from guiapp.core.layer import LAYER_TYPES, Layer
from guiapp.core.settings import OWN_NUMBERS
from guiapp.formats import native

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def squeezed(text):
    return " ".join(text.split())


@every_page
@mock.patch.dict(LAYER_TYPES)
def test_snippets_and_commands_run(page, tmp_path, monkeypatch, capsys):
    """In Python, `print(...)  # text` must print that text. Under a command, the lines shown must be printed."""
    shutil.copytree(ROOT / "resources", tmp_path / "resources")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for code in blocks(page, "python"):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, namespace)
        for expected in re.findall(r"^print\(.*\)  # (.*)$", code, re.M):
            assert squeezed(expected.removesuffix("...")) in squeezed(printed.getvalue())
    for block in blocks(page, "console"):
        for command, shown in re.findall(r"^(?:\$ )?convscope (.*)\n((?:(?!\$ |convscope ).*\n)*)", block, re.M):
            words = shlex.split(command, comments=True)
            if words[0] in SUBCOMMANDS:
                assert main(words) in (0, 1), command
                output = squeezed(capsys.readouterr().out)
                for line in shown.splitlines():
                    assert squeezed(line).removesuffix("...") in output
    for text in blocks(page, "json"):
        if text.startswith('{"format"') and '"layers"' in text.split("\n")[0]:
            assert native.loads(text).layers


@every_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text(encoding="utf-8")] == []


@pytest.mark.parametrize("kind", LAYER_TYPES.values(), ids=LAYER_TYPES)
def test_the_layer_reference_has_every_field_and_default(kind):
    lines = (ROOT / "docs/layers.md").read_text(encoding="utf-8").split("## Types")[1].split("\n## ")[0].splitlines()
    (row,) = (line for line in lines if line.startswith("| `") and f"`{kind.type}`" in line.split("|")[1])
    documented = dict(re.findall(r"`(\w+)`(?: \(([^)]*)\))?", row.split("|")[2]))
    expected = {
        name: "" if spec.default is MISSING else spec.unset if spec.default is None else str(native_value(spec.default))
        for name, spec in kind.settings.items()
        if name not in (*Layer.__dataclass_fields__, *OWN_NUMBERS)
    }
    assert documented == expected


def native_value(default):
    return list(default) if isinstance(default, tuple) else str(default).lower()

"""What every command does with the files, pipes and devices that it is given."""

import errno
import io
import os
import stat
import subprocess
import sys
import threading
from xml.etree import ElementTree

import pytest
from PIL import Image

import guiapp
from guiapp.cli import main
from guiapp.formats import files, native
from tests.helpers import conv, layer, network

NET = network((1, 3, 6, 6), conv("c"))
OUTPUTS = {
    "a.py": ["export", "--to", "pytorch"],
    "b.py": ["export", "--to", "keras"],
    "a.onnx": ["export", "--to", "onnx"],
    **{f"a.{ending}": ["draw", "--size", "400x300"] for ending in ("png", "svg", "pdf")},
    "a.gif": ["draw", "--size", "400x300", "--frames", "2"],
}
COMMANDS = [["shapes"], ["sizes"], ["compare"], ["export", "--to", "keras"], ["draw", "-o", "-", "--format", "svg"]]
every_command = pytest.mark.parametrize("command", COMMANDS, ids=lambda words: words[0])
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    guiapp.save(NET, "net.json")
    return tmp_path


def export_to(name, *more):
    return main(["export", "net.json", "--to", "keras", "-o", str(name), *more])


def feed(monkeypatch, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))


@pytest.mark.parametrize("name", OUTPUTS)
def test_only_an_unchanged_earlier_output_is_replaced(name, folder, capsys):
    words, path = [*OUTPUTS[name], "net.json", "-o", name], folder / name
    path.touch()
    assert main(words) == 0
    first = path.read_bytes()
    assert main([*words, "--input-shape", "1,3,7,7"]) == 0
    assert path.read_bytes() != first
    flipped = first[:40] + bytes([first[40] ^ 1]) + first[41:]
    for theirs in (flipped, first + b"x = 1\n", b"# mine\n" + first, native.dumps(NET).encode()):
        path.write_bytes(theirs)
        assert main(words) == 2
        assert "--force" in capsys.readouterr().err and path.read_bytes() == theirs
    assert main([*words, "--force"]) == 0
    if path.suffix in (".png", ".gif"):
        with Image.open(path) as image:
            image.verify()
        with Image.open(path) as image:
            assert (image.size, image.n_frames) == ((400, 300), 1 + (path.suffix == ".gif"))
    elif path.suffix == ".svg":
        assert ElementTree.parse(path).getroot().tag.endswith("svg")
    elif path.suffix == ".pdf":
        data = path.read_bytes()
        assert data[int(data.split()[-2]) :].startswith(b"xref")


def test_other_line_ends_are_no_edit(folder):
    assert export_to("a.py") == 0
    (folder / "a.py").write_bytes((folder / "a.py").read_bytes().replace(b"\n", b"\r\n"))
    assert export_to("a.py") == 0


def test_an_export_that_was_trained_is_not_ours(folder):
    onnx, analysis = pytest.importorskip("onnx"), guiapp.analyse(NET)
    for _ in range(2):
        assert guiapp.export(analysis, "onnx", "a.onnx") == (folder / "a.onnx").read_bytes()
    model = onnx.load("a.onnx")
    model.graph.initializer[0].raw_data = bytes(len(model.graph.initializer[0].raw_data))
    onnx.save(model, "a.onnx")
    with pytest.raises(FileExistsError):
        guiapp.export(analysis, "onnx", "a.onnx")
    assert onnx.load("a.onnx") == model
    guiapp.export(analysis, "onnx", "a.onnx", force=True)
    assert onnx.load("a.onnx") != model


@every_command
def test_standard_input_gives_what_the_file_gives(command, folder, monkeypatch, capsys):
    status, wanted = main([*command, "net.json"]), capsys.readouterr().out
    feed(monkeypatch, (folder / "net.json").read_bytes())
    assert main([*command, "-"]) == status
    assert len(capsys.readouterr().out) == len(wanted) > 0
    assert list(folder.iterdir()) == [folder / "net.json"]


@pytest.mark.parametrize("kind", ["pytorch", "keras", "onnx", "utf-8-sig", "utf-16"])
def test_the_format_of_standard_input_is_told_from_its_content(kind, monkeypatch, capsys):
    feed(monkeypatch, native.dumps(NET).encode(kind) if "utf" in kind else guiapp.export(guiapp.analyse(NET), kind))
    assert main(["shapes", "-"]) == 0
    assert "4 × 4 × 4" in capsys.readouterr().out


@posix
def test_named_pipes_are_read_and_written_into(folder):
    os.mkfifo(pipe := folder / "pipe")
    received = []
    (reader := threading.Thread(target=lambda: received.append(pipe.read_bytes()), daemon=True)).start()
    assert export_to(pipe) == 0
    reader.join(5)
    assert pipe.is_fifo() and received == [guiapp.export(guiapp.analyse(NET), "keras")]
    threading.Thread(target=pipe.write_text, args=[native.dumps(NET)], daemon=True).start()
    assert guiapp.load(pipe) == NET


@posix
@pytest.mark.parametrize("linked", [False, True])
def test_owner_mode_and_links_are_kept(linked, folder):
    (path := folder / "a.py").write_text("old" * 1000)
    path.chmod(0o640)
    os.utime(path, (0, 0))
    if os.geteuid() == 0:
        os.chown(path, 1234, 1234)
    if linked:
        os.link(path, "hard.py")
    (folder / "soft.py").symlink_to(path)
    before = path.stat()
    assert export_to("soft.py", "--force") == 0
    after = path.stat()
    assert (after.st_uid, after.st_gid, stat.S_IMODE(after.st_mode)) == (before.st_uid, before.st_gid, 0o640)
    assert after.st_mtime > 0 and (folder / "soft.py").is_symlink()
    assert (folder / "hard.py" if linked else path).read_bytes() == guiapp.export(guiapp.analyse(NET), "keras")


@posix
@pytest.mark.parametrize("linked", [False, True])
def test_a_write_that_fails_halfway_leaves_the_old_content(linked, folder):
    import resource

    (path := folder / "a").write_bytes(b"old")
    if linked:
        os.link(path, "b")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**24, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            files.write_atomically(path, bytes(2**24 + 1))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == b"old" and not list(folder.glob(".*"))


@posix
@pytest.mark.parametrize("name", ["loop.png", "n" * 300 + ".png", "net.json/a.png", "folder.png"], ids=lambda n: n[:9])
def test_names_that_lead_nowhere(name, folder, capsys):
    (folder / "loop.png").symlink_to("loop.png")
    (folder / "folder.png").mkdir()
    calls = [[*command, name] for command in COMMANDS] + [[name], ["draw", "net.json", "-o", "-", "--picture", name]]
    for words in [*calls, ["draw", "net.json", "-o", name], ["export", "net.json", "--to", "keras", "-o", name]]:
        assert main(words) == 2
        assert capsys.readouterr().err.startswith("convscope: ")


class Failing(io.RawIOBase):
    def __init__(self, number):
        self.number = number

    def writable(self):
        return True

    def write(self, data):
        if data:
            raise OSError(self.number, os.strerror(self.number))
        return 0


@every_command
@pytest.mark.parametrize(
    ("number", "platform", "status"),
    [(errno.ENOSPC, "linux", 2), (errno.EPIPE, "linux", 0), (errno.EINVAL, "win32", 0)],
)
def test_a_full_disk_is_a_fault_and_a_closed_pipe_is_none(command, number, platform, status, monkeypatch):
    usual = main([*command, "net.json"])
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", io.TextIOWrapper(Failing(number), write_through=True))
        patch.setattr(sys, "platform", platform)
        assert main([*command, "net.json"]) == (status or usual)


def test_a_broken_network_keeps_its_status_when_nobody_reads():
    reading, writing = os.pipe()
    os.close(reading)
    program = "import sys, guiapp.cli; sys.exit(guiapp.cli.main())"
    words = ["shapes", "net.json", "--input-shape", "1,3,2,2", "--format", "csv"]
    done = subprocess.run([sys.executable, "-c", program, *words], stdout=writing, stderr=writing, check=False)
    os.close(writing)
    assert done.returncode == 1


@pytest.mark.parametrize("command", [*COMMANDS, ["draw", "-o", "a.gif", "--layer", "d"]], ids=lambda words: words[0])
def test_shapes_that_cannot_be_worked_out(command):
    guiapp.save(network((1, 3, 6, 6), conv("c"), layer("o", "opaque"), conv("d")), "net.json")
    assert main([*command, "net.json"]) == 3


@every_command
def test_a_guess_is_told_once(command, folder, capsys):
    (folder / "net.py").write_text("import torch.nn as nn\nmodel = nn.Sequential(nn.Conv2d(3, 4, 3))")
    (guess,) = (each for each in guiapp.analyse(guiapp.load("net.py")).problems if each.code == "guessed_input")
    assert main([*command, "net.py"]) == 0
    assert "".join(capsys.readouterr()).count(f"warning at {guess.layer}: {guess.message}") == 1


def test_a_misspelt_subcommand_is_named(capsys):
    assert main(["shape", "model.py"]) == 2
    assert "Did you mean shapes?" in capsys.readouterr().err

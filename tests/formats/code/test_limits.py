"""Whatever the text, reading it gives a network or a message, and touches nothing."""

import gc
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import guiapp
from guiapp.formats import native
from guiapp.formats.code import read_source
from guiapp.formats.code.python import budget
from tests.formats.code.programs import programs

MODEL = "class Net(nn.Module):\n    def forward(self, x):\n        {}\n        return F.max_pool2d(x, 2)"
TEXTS = [text for file in ("pytorch-programs.txt", "keras-programs.txt") for _, _, text in programs(file)]
TEXTS.append("Net(\n  (a): ModuleList(\n    (0-1): 2 x Conv1d(4, 4, kernel_size=(3,))\n  )\n  (b): Linear(8, 2)\n)")
PIECES = [*"()[],.:=*-+ \n01", "None", "x", "self", "-1", "''", "2.5", "[]", "99999999999", "q", "...", "True"]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("while True: pass", "endless loop"),
        ("for i in range(10 ** 12): pass", "endless loop"),
        ("self.forward(x)", "nested too deeply"),
        ("big = [0] * 10 ** 10", "more memory"),
        ("big = 'a' * 10 ** 10", "more memory"),
        ("big = list(range(10 ** 10))", "more memory"),
        ("big = list(itertools.count())", "more memory"),
        ("big = [1]; [big := [big, big] for _ in range(60)]; np.ones(2) + big", "more memory"),
        ("big = 9 ** 9 ** 9", "past the limit"),
        ("exec('x = 1')", "not available"),
        ("import os; os.listdir('.')", "no access to files"),
        ("().__class__.__bases__", "__class__ of tuple is not followed"),
    ],
)
def test_the_limits(statement, message):
    with pytest.raises(guiapp.LoadError, match=f"^Line 3: [^L]*{message}"):
        read_source(MODEL.format(statement))


def test_an_endless_loop_of_layers():
    with pytest.raises(guiapp.LoadError, match="endless loop"):
        read_source(MODEL.format("while True: x = F.relu(x)"))


def test_a_huge_tensor_is_only_a_shape():
    network = read_source(MODEL.format("pass") + "\nNet()(torch.zeros(1000, 1000, 10 ** 6, 10 ** 6))")
    assert list(guiapp.analyse(network))[-1].shape == (1000, 1000, 500_000, 500_000)


def test_no_file_is_opened(tmp_path):
    write = f"open({str(tmp_path / 'made')!r}, 'w')"
    for text in (write, MODEL.format(write)):
        with pytest.raises(guiapp.LoadError, match=r"Line \d: open\(\) is not available: .* no access to files"):
            read_source(text)
    assert "Line 5: open() is not available" in read_source(f"{MODEL.format('pass')}\n{write}").description
    assert not list(tmp_path.iterdir())


@st.composite
def mutated(draw):
    text = draw(st.sampled_from(TEXTS))
    tokens = re.findall(r"\w+|\s+|.", text)
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(tokens) - 1))
        tokens[at] = draw(st.sampled_from([*PIECES, ""]) | st.sampled_from(tokens))
    return "".join(tokens)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(mutated())
def test_mutated_source_gives_a_network_or_a_load_error(text):
    try:
        network = read_source(text)
    except guiapp.LoadError:
        return
    saved = guiapp.Network.from_dict(native.parse_json(native.dumps(network)))
    assert [layer.shape for layer in guiapp.analyse(saved)] == [layer.shape for layer in guiapp.analyse(network)]


def test_an_example_input_past_the_limit_is_skipped_with_its_line():
    network = read_source(MODEL.format("pass") + "\nNet()(torch.zeros(1, 3, 10 ** 11, 8))")
    assert any(note.startswith("Line 5:") and "at most 2,147,483,647" in note for note in network.notes)


def test_a_long_garbage_collection_is_forgiven_once(monkeypatch):
    now = [0.0]
    for clock in ("monotonic", "thread_time"):
        monkeypatch.setattr(budget, clock, lambda: now[0])
    limits = budget.Budget()
    gc.collect()
    now[0] += 5
    limits.tick()
    gc.collect()
    now[0] += 5
    with pytest.raises(budget.OverLimit, match="time limit"):
        limits.tick()

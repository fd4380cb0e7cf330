"""Small random programs whose result is the channels of a layer, for comparing the reader with Python itself.

`python -m tests.formats.code.generated FIRST LAST` tries a range of seeds.
"""

import copy
import random
import re
import sys
import textwrap
import warnings
from collections import Counter
from types import SimpleNamespace

import guiapp
from guiapp.formats.code import read_source
from tests.helpers import CASES

# Under each `## KIND` is one form a line, in which `<KIND>` stands for another. Those before `--` hold no others.
GRAMMAR = {
    part.partition("\n")[0]: [half.strip().splitlines() for half in part.partition("\n")[2].split("\n--\n")]
    for part in (CASES / "python-grammar.txt").read_text(encoding="utf-8").split("## ")[1:]
}
FRAME = """
import bisect, collections, contextlib, copy, dataclasses, enum, functools, heapq, itertools, math, operator, re, types
import argparse, typing
import numpy as np
def channels(h):
    a, b, s, l, d, t = 3, 5, 'ab_3', [4, 1, 3], dict(p=2, q=7), set([1, 2])
    m, v, g = l, np.array([4, 1, 6]), iter([5, 2, 8, 3])
{}
    return sum(ord(c) * (i % 7 + 1) for i, c in enumerate(str(result))) % 9973 + 1
"""
MODEL = """
class Net(nn.Module):
    def forward(self, x):
        return nn.Conv1d(2, channels(x.shape[2]), 1)(x)
"""
# What the programs get from a library that the reader does not have.
OUTSIDE = SimpleNamespace(three=3, pair=[1, 3], word="p", fail=lambda: 1 // 0, double=lambda f: lambda *a: 2 * f(*a))
OUTSIDE.grow, OUTSIDE.each = lambda items: items.append(1), lambda function: function(1)


def program(seed):
    chance = random.Random(seed)

    def written(kind, depth):
        simple, compound = GRAMMAR[kind][0], GRAMMAR[kind][-1]
        form = chance.choice(compound if depth > 0 and chance.random() < 0.8 else simple).replace("\\n", "\n")
        form = re.sub(r"<([A-Z])>", lambda hole: written(hole[1], depth - 1), form)
        return re.sub(r"(?m)^( *)\.\.\.\.$", lambda at: textwrap.indent(written("STEP", depth - 1), at[1]), form)

    steps = [written("STEP", 2) for _ in range(chance.randint(1, 2))]
    last = written("I", chance.randint(1, 3))
    result = f"result = [int(e) for e in (a, b, {last}, *l, *m, *v, *d.values(), *sorted(t))], s"
    return textwrap.indent("\n".join([*steps, result]), "    ")


def verdict(body):
    """Right, unknown, or what is wrong, and None if Python fails. The saved network is tried at a second size."""
    text = FRAME.format(body)

    def expected(size):
        try:
            with warnings.catch_warnings(action="ignore"):
                exec(text, names := {"outside": copy.deepcopy(OUTSIDE), "__name__": "__main__"})
                return names["channels"](size)
        except Exception:
            return None

    if (wanted := expected(10)) is None:
        return None
    try:
        network = read_source(text + MODEL, "Net()", (1, 2, 10))
    except guiapp.LoadError as error:
        return f"wrong: {error}" if "the code raises" in str(error) else "unknown"
    saved = guiapp.Network.from_dict(network.to_dict())
    for size, channels in ((10, wanted), (7, expected(7))):
        analysis = guiapp.analyse(saved, input_shape=(1, 2, size))
        shape = analysis[analysis.outputs[0]].shape
        # A condition on a value that the text does not give is a guess, which the manual allows.
        if size == 10 and (shape is None or any("condition is false" in note for note in network.notes)):
            return "unknown"
        if shape and channels and shape[1] != channels:
            return f"wrong at size {size}"
    return "right"


if __name__ == "__main__":
    tally = Counter()
    for seed in range(*map(int, sys.argv[1:3])):
        tally[(answer := verdict(program(seed))) and answer[:5]] += 1
        if answer and answer.startswith("wrong"):
            print(f"# seed {seed}, {answer}\n{program(seed)}")
    print(tally)

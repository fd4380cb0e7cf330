"""Each argument of every function, tensor method and layer with several inputs, varied in turn, against PyTorch.

The names on one line of `calls.txt` share out its variants, and the forms and the two readers take turns. With
EVERY_CALL=1 in the environment, every name is tried with every variant, in every form and by both readers.
"""

import inspect
import os
import re
from collections import defaultdict

import pytest

from guiapp.formats.pytorch import table
from guiapp.formats.pytorch.layers import LAYERS
from guiapp.formats.pytorch.tensors import METHODS
from tests.formats.pytorch.calls import entries, forms, parameters
from tests.formats.pytorch.judging import Case
from tests.formats.pytorch.test_arguments import NAMES

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore")

ENTRIES = [*entries()]
EVERY = bool(os.environ.get("EVERY_CALL"))
READERS = ("source", "live")
_NO_SUCH_FORM = re.compile(r"TypeError|AttributeError|NotImplemented|.*(broadcast shape|be cast|not implemented for)")
# PyTorch's errors that are not shown. They are about values, types or misplaced options, or come from one kernel only.
_NOT_SHOWN = re.compile(
    r"out of bounds|output_size|identical|value argument|spatial targets|shape '\[1, 1,|detach views|boolean tensor"
    r"|Boolean value|in-place call|linalg\.norm|bound should|min_val|expected mode|Padding_idx|dilation should"
)
# Tried elsewhere or nowhere: NumPy's own, a GPU's, and the kernel that only scripted code calls.
_UNTRIED = {"astype", "numpy", "cuda", "pin_memory", "_convolution", "linalg_vector_norm"}
# A function that serves several names takes arguments which PyTorch has for only some of them.
_FOREIGN = {
    "avg_pool1d": "divisor_override", "upsample": "recompute_scale_factor antialias", "transpose": "more",
    "convolution": "backend", "layer_norm": "more",
    "binary_cross_entropy": "pos_weight", "nll_loss": "label_smoothing", "broadcast_to": "sizes",
    "to": "other", "type": "other copy", "type_as": "targets copy",
    **dict.fromkeys(("float", "double", "half", "bfloat16", "long", "int", "bool", "byte"), "targets other copy"),
}  # fmt: skip


@pytest.mark.parametrize("number", range(len(ENTRIES)), ids=[entry[0] for entry in ENTRIES])
def test_a_call_is_right_or_unknown(number):
    name, is_method, is_constant, variants = ENTRIES[number]
    sharing = [each for each, entry in enumerate(ENTRIES) if entry[3] == variants]
    share = min(len(sharing), len(variants))
    ran = 0
    for turn, arguments in enumerate(variants):
        if turn and not EVERY and turn % share != sharing.index(number) % share:
            continue
        lines = forms(name, is_method, is_constant, arguments)
        for line in lines[turn % 3 :] + lines[: turn % 3]:
            if (case := Case(line)).error and _NO_SUCH_FORM.match(case.error):
                continue
            ran += not case.error
            for reader in READERS if EVERY else [READERS[(turn + number) % 2]]:
                word, reason = case.worst(reader)
                is_fine = word in ("right", "unknown") or (word == "lenient" and _NOT_SHOWN.search(reason))
                assert is_fine, (reader, line, word, reason)
            if not EVERY:
                break
    assert ran or name in ("t", "dropout1d")


def test_every_entry_and_argument_is_varied():
    given = defaultdict(list)
    for name, _, _, variants in ENTRIES:
        given[name if name.startswith("__") else name.removesuffix("_")] += variants
    wanted = defaultdict(set)
    for names, is_method in ((table.FUNCTIONS, False), (METHODS, True)):
        for name in names.keys() - _UNTRIED:
            wanted[name] |= {each.name for each in parameters(name, is_method)}
    for name in LAYERS.keys() - set(NAMES):
        takes = [*inspect.signature(getattr(torch.nn, name).forward).parameters][1:]
        wanted[name] = {*LAYERS[name].defaults, *takes} - {"device", "dtype", "process_group"}
    lacking = {}
    for name, keys in wanted.items():
        variants = [{key.lstrip("*"): value for key, value in each.items()} for each in given[name]]
        fixed = {key for key in keys if len({each.get(key) for each in variants}) < 2}
        if fixed := fixed - set(_FOREIGN.get(name, "").split()):
            lacking[name] = fixed
    assert not lacking, str(lacking)

"""Ready blocks: those that ship with Convscope, and people's own.

Each is a network file whose last layer is a use of the block, so it can be opened and changed like any other.
"""

import re
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import NamedTuple

from guiapp.core.blocks.clipboard import as_clipping
from guiapp.core.blocks.editing import site_at
from guiapp.core.errors import LoadError
from guiapp.core.inference import Inference
from guiapp.core.layers.source import Input
from guiapp.core.network import Network
from guiapp.core.structure.entries import Structure, Template, Use
from guiapp.formats import native
from guiapp.formats.files import read_bytes


class ReadyBlock(NamedTuple):
    title: str
    description: str
    clipping: Structure
    """For `starters.add_block`."""


@cache
def shipped_blocks() -> dict[str, ReadyBlock]:
    """By file name."""
    entries = sorted(files("guiapp.resources").joinpath("blocks").iterdir(), key=lambda file: file.name)
    return {
        _stem(file): _ready(file.read_bytes(), _stem(file)) for file in entries if file.name.endswith(native.SUFFIX)
    }


def own_blocks(folder: Path) -> tuple[dict[str, ReadyBlock], list[str]]:
    """The blocks in a folder by file name, and a sentence on each file that cannot be read."""
    blocks, complaints = {}, []
    for path in sorted(filter(native.is_network_file, folder.glob("*"))):
        try:
            blocks[_stem(path)] = _ready(read_bytes(path), _stem(path))
        except (LoadError, OSError) as error:
            complaints.append(f"{path.name}: {getattr(error, 'strerror', None) or error}")
    return blocks, complaints


def keep_block(analysis: Inference, use: str, folder: Path, replace: bool = False) -> Path:
    """Save the block of a use among one's own. Raises EditError or OSError: FileExistsError if its file is there."""
    network, site = analysis.network, site_at(analysis.network, use)
    clipping, inputs = as_clipping(network, use), []
    for number, name in enumerate(site.use.inputs, 1):
        shape = analysis[network.unfolding.find(site.holder, name) or name].shape or network.first_input.shape
        inputs.append(Template(Input.starter(f"input{number}").changed(shape=shape)))
    entry = clipping.entries[0].wired(site.use.block, [each.name for each in inputs])
    sample = Network((inputs[0].layer,), site.use.block, layout=network.layout)
    sample = sample.with_structure(Structure((*inputs, entry), clipping.variables, clipping.blocks))
    path = folder / ((re.sub(r"[^\w-]+", "-", site.use.block).strip("-")[:60] or "block") + native.SUFFIX)
    if path.exists() and not replace:
        raise FileExistsError(f"There is already a block in {path.name}.")
    folder.mkdir(parents=True, exist_ok=True)
    native.save(sample, path)
    return path


def _stem(file: Traversable) -> str:
    return file.name[: -len(native.SUFFIX)]


def _ready(data: bytes, stem: str) -> ReadyBlock:
    network = native.loads(data)
    if not (network.structure and isinstance(use := network.structure.entries[-1], Use)):
        raise LoadError("Its last layer must be a use of a block.")
    description = network.description or network.structure.blocks[use.block].description
    return ReadyBlock(network.name or stem, description, as_clipping(network, use.name))

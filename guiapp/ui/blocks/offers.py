"""What the palette offers, and what a line such as `conv channels=64 stride=2` adds. No widget is involved."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from guiapp.core import edits
from guiapp.core import settings as kinds
from guiapp.core.adding.starters import add_block, add_layer
from guiapp.core.blocks.branches import add_branch, merge_branches
from guiapp.core.blocks.clipboard import as_clipping
from guiapp.core.blocks.editing import holder_of, members_at, site_at
from guiapp.core.blocks.grouping import change_use
from guiapp.core.blocks.variables import add_variable, set_settings, starting_value
from guiapp.core.errors import EditError, UnknownName, quoted
from guiapp.core.inference import Inference
from guiapp.core.layer import LAYER_TYPES, Layer
from guiapp.core.layers.merging import Merge
from guiapp.core.network import Network
from guiapp.core.notation import listed, parse_item, split_list
from guiapp.core.structure.entries import COUNTER, Structure, Use
from guiapp.formats.blocks import ReadyBlock, shipped_blocks
from guiapp.ui.document import Document
from guiapp.ui.layer_list.commands import InsertionPoint

_ALSO_KNOWN_AS = {
    "conv": "conv1d conv2d conv3d dilated atrous",
    "conv_transpose": "deconvolution convtranspose2d upconv",
    "linear": "dense fc fully connected",
    "activation": "relu gelu sigmoid tanh softmax",
    "upsample": "resize interpolate",
    "max_pool": "maxpool2d maxpooling2d",
    "avg_pool": "avgpool2d",
    "batch_norm": "batchnorm2d bn",
    "concat": "cat concatenate",
    "permute": "transpose",
    "reshape": "view",
    "recurrent": "rnn lstm gru bidirectional",
    "attention": "multiheadattention mha transformer",
    "gather": "index take",
}


class Offer(NamedTuple):
    title: str
    about: str
    item: type[Layer] | Structure
    """A layer type, or a clipping of one use of a block."""
    origin: str = ""
    """For a block, where it comes from."""
    words: str = ""
    """What else it is found by."""

    @property
    def merges(self) -> bool:
        return isinstance(self.item, type) and issubclass(self.item, Merge)

    @property
    def keys(self) -> list[str]:
        """What may be given after its name, the most usual first."""
        if isinstance(self.item, Structure):
            (use,) = self.item.entries
            assert isinstance(use, Use)
            return ["repeat", *sorted(self.item.blocks[use.block].arguments, key=lambda name: name == "in_channels")]
        specs = self.item.settings.values()
        return [spec.name for tier in ("main", "more") for spec in specs if spec.tier == tier and spec.name != "layout"]


def layer_offers() -> list[Offer]:
    return [
        Offer(kind.title, (kind.__doc__ or "").split("\n")[0], kind, words=f"{name} {_ALSO_KNOWN_AS.get(name, '')}")
        for name, kind in LAYER_TYPES.items()
    ]


def block_offers(network: Network, own: Mapping[str, ReadyBlock]) -> list[Offer]:
    """The network's blocks, each as in its last use, then the person's own and the ready ones."""
    offers = [
        Offer(ready.title, ready.description, ready.clipping, origin, f"{name} block")
        for origin, blocks in (("your block", own), ("block", shipped_blocks()))
        for name, ready in blocks.items()
    ]
    if not network.structure:
        return offers
    on_offer = [block for offer in offers if isinstance(offer.item, Structure) for block in offer.item.blocks.items()]
    sites = sorted(network.unfolding.sites.values(), key=lambda site: not site.holder.block)
    here = []
    for name, site in {site.use.block: site for site in sites}.items():
        if (name, block := network.structure.blocks[name]) not in on_offer:
            with suppress(ValueError):  # Its arguments may have no meaning outside the block around it.
                about = block.description or f"Another use of it, set like {quoted(site.path)}."
                here.append(Offer(name, about, as_clipping(network, site.path), "in this network", "block"))
    return here + offers


def matching(query: str, offers: Sequence[Offer]) -> list[Offer]:
    """Those that fit the words. The ones whose name starts with them come first."""
    query, ranked = query.casefold().strip(), []
    for offer in offers:
        title = offer.title.casefold()
        names = f"{title} {offer.words}"
        tests = (
            title == query,
            title.startswith(query) and (not offer.origin or not query),
            query in names.split() and not offer.origin,
            title.startswith(query),
            all(word in names for word in query.split()),
            all(word in f"{names} {offer.about}".casefold() for word in query.split()),
        )
        if any(tests):
            ranked.append((tests.index(True), offer))
    return [offer for _, offer in sorted(ranked, key=lambda entry: entry[0])]


def split_line(line: str) -> tuple[str, dict[str, str]]:
    """The words to search for, and the texts after each `name=`."""
    query, *rest = re.split(r"\b(\w+)\s*=", line)
    return query, {key: text.strip(" ,") for key, text in zip(rest[::2], rest[1::2], strict=True)}


def values_for(offer: Offer, query: str, typed: Mapping[str, str]) -> dict[str, Any]:
    """By their full names: any start of a name or of a word in it will do. Raises EditError."""
    values: dict[str, Any] = {}
    settings = {} if isinstance(offer.item, Structure) else offer.item.settings
    function = settings["function"].kind if "function" in settings else None
    if isinstance(function, kinds.Choice) and (word := query.strip().casefold()) in function.options:
        values["function"] = word
    for short, text in typed.items():
        keys = [key for key in offer.keys if any(word.startswith(short) for word in (key, *key.split("_")))]
        if not keys:
            known = f" It takes {listed(offer.keys, most=8)}." if offer.keys else ""
            raise EditError(f"{offer.title} has no {quoted(short)}.{known}")
        key = short if short in keys else keys[0]
        if not text:
            raise EditError(f"{key} needs a value.")
        values[key] = _value(text, settings[key].kind if settings else None)
    return values


def _value(text: str, kind: kinds.Kind | None) -> Any:
    if isinstance(kind, kinds.Flag):
        return {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}.get(text.lower(), text)
    is_per_axis = isinstance(kind, kinds.PerAxis | kinds.Padding) and re.fullmatch(r"\d+(\s*[,x×]\s*\d+)+", text)
    if is_per_axis or isinstance(kind, kinds.ListOf):
        return [parse_item(item) for item in split_list(text)]
    if isinstance(number := parse_item(text), int):
        return number
    return float(text) if re.fullmatch(r"[-+]?(\d*\.\d+|\d+(\.\d*)?e[-+]?\d+)", text) else text


def added(
    analysis: Inference, place: InsertionPoint, offer: Offer, values: Mapping[str, Any], branches: Sequence[str] = ()
) -> tuple[Network, list[str]]:
    """With the offer added and set, and the new layers. A merge joins `branches`. Unknown names become variables."""
    if isinstance(offer.item, Structure):
        network, _ = add_block(analysis, place.after, offer.item, place.within)
        old = analysis.network.unfolding.sites
        path = min((path for path in network.unfolding.sites if path not in old), key=lambda path: path.count("."))
        for key, value in sorted(values.items(), key=lambda item: item[0] != "repeat"):
            network = _set_in_use(network, path, key, value)
        return network, members_at(network, path) or []
    if offer.merges and len(branches) > 1:
        network, name = merge_branches(analysis.network, branches, offer.item.type)
    else:
        network, name = add_layer(analysis, place.after, offer.item, place.within)
    padding, (kernel, dilation) = (
        getattr(network[name], "padding", 0),
        (values.get("kernel"), values.get("dilation", 1)),
    )
    if offer.item.convolves and padding and type(padding) is type(kernel) is type(dilation) is int:
        # Its neighbours keep the size, so it does too, with whatever kernel.
        values = {"padding": dilation * ((kernel or 0) // 2), **values}
    for key, value in values.items():
        try:
            network = set_settings(network, [name], **{key: value})
        except UnknownName as error:
            network = _defining(network, error, value, getattr(network[name], key))
            network = set_settings(network, [name], **{key: value})
    return network, [name]


def added_beside(
    document: Document, layers: Sequence[str], offer: Offer, values: Mapping[str, Any]
) -> tuple[Network, list[str]]:
    """As `added`, on a branch that runs beside these layers."""
    network, copies = add_branch(document.network, layers)
    within = holder_of(network.unfolding, copies).path
    network, names = added(document.analyse(network), InsertionPoint(copies[-1], within), offer, values)
    return edits.remove(network, copies), names


def _set_in_use(network: Network, path: str, key: str, value: Any) -> Network:
    change = {"repeat": value} if key == "repeat" else {"arguments": {key: value}}
    try:
        return change_use(network, path, **change)
    except UnknownName as error:
        copies = site_at(network, path).copies
        present = len(copies) if key == "repeat" or not copies else copies[0].values[key]
        return change_use(_defining(network, error, value, present), path, **change)


def _defining(network: Network, error: UnknownName, typed: Any, present: Any) -> Network:
    if COUNTER in error.names:
        raise error
    value = starting_value(typed, error.names, network.variables, present)
    for name in error.names:
        network = add_variable(network, name, value)
    return network

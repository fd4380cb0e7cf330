"""What a function that is not in the text does to its arguments, as far as its name tells."""

import re

# These are trusted whatever they are said to show, as in `plot_widths`.
_SHOWING = re.compile(
    r"p?print\w*|log|warn\w*|info|debug|error|write\w*|dumps?|save\w*|plot|draw|show|display|visuali[sz]e|summary"
    r"|summari[sz]e|count|profile|check|assert|verify|usage"
)
# These are trusted only beside plain words: `train_one_epoch` is, and `train_slim` is not.
_USING = re.compile(
    r"train(er|ing)?|test(ing)?|eval(uate|uation)?|valid(ate|ation)?|fit|predict|learner|flops?|macs|complexity|accuracy"
    r"|watch|graph|optim(izer)?|callbacks|seed|compile|register"
)
_PLAIN = re.compile(
    r"model|net|network|cnn|classifier|one|epochs?|step|batch|loop|run|do|get|add|create|make|build|compute|calculate"
    r"|fn|on|of|and|params|parameters|analysis|info|gpu|ch|all|everything"
)
# What changes a list or a dictionary, and what changes a model's layers.
_CHANGING = re.compile(
    r"heap\w+|insort|shuffle|update|merge|set|add|append|extend|insert|remove|pop|fill|sort|override|apply|patch|modify"
    r"|adjust|scale|mutate|change"
)
_REBUILDING = re.compile(
    r"prune|pruning|replace|swap|fuse|quanti[sz]e|prepare|inject|lora|peft|patch|modify|shrink|widen|dilate"
    r"|reparam\w*|surgery|insert|remove"
)


def _words(path: str) -> list[str]:
    """Of the function's own name. That of its module says nothing."""
    name = path.replace("()", "").rpartition(".")[2]
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def only_looks(path: str) -> bool:
    words = _words(path)
    if words and _SHOWING.fullmatch(words[0]) and "and" not in words:
        return True
    verbs = [word for word in words if not _PLAIN.fullmatch(word)]
    return bool(verbs) and all(_SHOWING.fullmatch(word) or _USING.fullmatch(word) for word in verbs)


def changes_data(path: str) -> bool:
    return any(map(_CHANGING.fullmatch, _words(path))) and not only_looks(path)


def changes_layers(path: str) -> bool:
    is_moved = "accelerat" in path.lower()  # Accelerate's `prepare` only puts a model on its devices.
    return any(map(_REBUILDING.fullmatch, _words(path))) and not (is_moved or only_looks(path))

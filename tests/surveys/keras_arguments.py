"""Each argument of Keras in turn: python -m tests.surveys.keras_arguments [PATTERN]. It prints what is not right."""

import os
import re
import sys
import warnings
from collections import Counter

# Where Keras on PyTorch is no yardstick.
BACKEND_QUIRKS = {
    r"count_nonzero\(x, axis=": "the backend transposes the result, against the shape that Keras declares",
    r"dtype='float64'\)\(": "the backend gives float32 where Keras declares float64",
    r"extract_patches": "the backend copies cells by a convolution, whose MACs are not the model's",
}


def survey(programs, quiet=("right", "refused")):
    import guiapp
    from guiapp.core.layer import Layer
    from tests.formats.keras.verdicts import Truth

    tally, common = Counter(), Layer.__dataclass_fields__
    for title, source in programs:
        try:
            truth = Truth(source)
        except Exception as error:
            tally["refused by Keras"] += 1
            if "Keras" not in quiet:
                print("Keras |", title, "|", repr(error)[:200])
            continue
        found, seen = {}, []
        for way in ("source", "json", "live"):
            try:
                analysis = truth.analysed(truth.read(way))
                verdicts = {way: truth.verdict(analysis)}
                settings = [
                    (each.type, each.tied, [value for key, value in each.values.items() if key not in common])
                    for each in analysis.network.layers
                ]
                if verdicts[way][0] != "wrong" and settings not in seen:
                    seen.append(settings)
                    verdicts[f"{way} export"] = truth.export_verdict(analysis)
            except guiapp.LoadError as error:
                verdicts = {way: ("wrong" if "raises" in str(error) else "unknown", str(error))}
            except Exception as error:
                verdicts = {way: ("crash", repr(error))}
            for key, (word, evidence) in verdicts.items():
                quirk = next((why for pattern, why in BACKEND_QUIRKS.items() if re.search(pattern, title)), None)
                if quirk and word in ("wrong", "macs"):
                    word, evidence = "backend", f"{quirk}: {evidence}"
                tally[f"{'export' if 'export' in key else key} {word}"] += 1
                found.setdefault((word, evidence[:170]), []).append(key)
        for (word, evidence), ways in found.items():
            if word not in quiet:
                print(word, ", ".join(ways), "|", title, "|", evidence, flush=True)
    print(dict(sorted(tally.items())))


if __name__ == "__main__":
    os.environ["KERAS_BACKEND"] = "torch"
    warnings.simplefilter("ignore")
    from tests.formats.keras import variations

    pattern = sys.argv[1] if sys.argv[1:] else ""
    every = [*variations.of_layers(), *variations.of_functions()]
    survey([each for each in every if re.search(pattern, each[0])], ("right", "refused", "Keras"))

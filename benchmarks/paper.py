"""The DBAIE paper's experiments. Finished runs are kept in results/, and are not run again."""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

from hsizoo import load_scene, run_benchmark

RESULTS = Path(__file__).with_name("results")
SLOW_SECONDS = 180

REFERENCES = ["nearest_label", "knn", "svm"]
PUBLISHED = "cnn3d hybridsn dbda spectralformer ssftt morphformer gscvit factoformer".split()
MODELS = {name: name for name in [*REFERENCES, "cnn2d", "vit", *PUBLISHED, "dbaie", "scalemix"]}
ABLATION = {
    "ViT": "dbaie,attention=None,interaction=None,tokenizer=None,encoder=None",
    "+ SP": "dbaie,attention=None,interaction=None,encoder=None",
    "+ SP + CAF": "dbaie,attention=None,interaction=None",
    "+ SP + CAF + DBAM": "dbaie,interaction=None",
    "+ SP + CAF + SSDIE": "dbaie,attention=None",
    "All four": "dbaie",
}
WINDOWS, TOKENS = (5, 7, 9, 11), (16, 32, 48)
SWEEP = {f"w={w} n={n}": f"dbaie,patch_size={w},num_tokens={n}" for w in WINDOWS for n in TOKENS}


class Experiment(NamedTuple):
    scene: str
    models: dict[str, str]
    options: dict[str, Any]


EXPERIMENTS = {
    "indian_pines": Experiment("indian_pines", MODELS, {}),
    "pavia_university": Experiment("pavia_university", MODELS, {}),
    "botswana": Experiment("botswana", {"knn": "knn", "svm": "svm"}, {"train_size": 0.05}),
    "blocks": Experiment("indian_pines", MODELS, {"protocol": "blocks"}),
    "ablation": Experiment("indian_pines", ABLATION, {}),
    "sweep_indian_pines": Experiment("indian_pines", SWEEP, {"seeds": [0]}),
    "sweep_pavia_university": Experiment("pavia_university", SWEEP, {"seeds": [0]}),
    "ssftt_check": Experiment("indian_pines", {"ssftt": "ssftt"}, {"recipe": "authors"}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", nargs="+", choices=EXPERIMENTS)
    parser.add_argument("--only", nargs="+", help="rows, so that processes can share the work")
    parser.add_argument("--botswana", nargs=2, metavar=("CUBE", "LABELS"), help="other files")
    args = parser.parse_args()
    for name, models, options in map(EXPERIMENTS.get, args.experiments):
        scene = load_scene(*args.botswana) if name == "botswana" and args.botswana else name
        models = {label: models[label] for label in args.only or models}
        run_benchmark(models, {name: scene}, RESULTS, repeat_under=SLOW_SECONDS, **options)


if __name__ == "__main__":
    main()

"""Saves a sample of every kind of result, with its answers: python tools/save_samples.py format3"""

import json
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import loeve

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from support.saved import ANSWERS, SAVED, make_samples, saved_names

if (SAVED / f"{sys.argv[1]}.zip").exists():
    sys.exit("That format has its samples, which must never change. Raise FORMAT_VERSION and add a migration.")
warnings.simplefilter("ignore", UserWarning)  # of the PBC data's wild values
answers = {}
with tempfile.TemporaryDirectory() as folder:
    for name, result in make_samples().items():
        result.save(Path(folder, name))
        answers[name] = np.ravel(ANSWERS[name](loeve.load(Path(folder, name)))).tolist()
    shutil.make_archive(str(SAVED / sys.argv[1]), "zip", folder)
lines = [f" {json.dumps(name)}: {json.dumps(answer)}" for name, answer in answers.items()]
(SAVED / f"{sys.argv[1]}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
(SAVED / f"{sys.argv[1]}.txt").write_text("\n".join(saved_names()) + "\n")

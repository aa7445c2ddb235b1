"""Write the cases that have no file: python -m tests.saved_models. At a release, add --all."""

import json
import sys
from importlib.metadata import version

import numpy as np

import adl
from adl._io.model_file import FORMAT_VERSION
from tests.saved_models import FOLDER
from tests.saved_models.cases import CASES, N_TRAINING
from tests.saved_models.record import facts, kind, outputs, resumed, storable

folder = FOLDER / f"v{FORMAT_VERSION}" / version("adl-learn")
folder.mkdir(parents=True, exist_ok=True)
for name, case in CASES.items():
    path = folder / f"{name}.adl"
    if path.exists() or ("--all" not in sys.argv and any(FOLDER.glob(f"v*/*/{path.name}"))):
        continue
    model, (X, y) = case.fitted(), case.data()
    batch, X, y = X[N_TRAINING // 2 :], X[N_TRAINING:], y[N_TRAINING:]
    found = outputs(model, X, y)
    notes = {"facts": facts(model), "kinds": {key: kind(value) for key, value in found.items()}}
    arrays = {key: storable(value) for key, value in (found | {"X": X, "y": y}).items()}
    adl.save(model, path)
    if (atoms := resumed(model, batch)) is not None:
        arrays |= {"batch": batch, "resumed": atoms}
    np.savez_compressed(path.with_suffix(".npz"), notes=json.dumps(notes).encode(), **arrays)
    print(path)

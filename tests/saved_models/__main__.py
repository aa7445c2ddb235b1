"""Write the files that the current format version lacks: python -m tests.saved_models"""

import numpy as np

import adl
from adl.persistence import FORMAT_VERSION
from tests.contract.test_estimators import MODELS, build, labelled, output
from tests.saved_models import FOLDER, PUBLIC_ESTIMATORS

for name in PUBLIC_ESTIMATORS:
    path = FOLDER / f"v{FORMAT_VERSION}" / f"{name}.adl"
    if not path.exists():
        case = next(case for case in MODELS if type(case.build(1)).__name__ == name)
        X, y = labelled(case, 30)
        model = build(case).fit(X[:24], y[:24])
        path.parent.mkdir(exist_ok=True)
        adl.save(model, path)
        np.savez(path.with_suffix(".npz"), X=X[24:], output=output(model, X[24:]))
        print(path)

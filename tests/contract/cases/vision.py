import adl
from tests.contract import Model

SMALL = {"n_components": 8, "patch_size": (2, 3), "max_iter": 2}

ESTIMATORS = [
    Model("PatchADL", lambda unit: adl.PatchADL(n_patches=300, **SMALL), (6, 7, 3), None),
    Model(
        "PatchADL on rows",
        lambda unit: adl.PatchADL(4, patch_size=7, n_patches=300, max_iter=2, image_shape=(1, -1)),
    ),
    Model(
        "ImageClassifier",
        lambda unit: adl.ImageClassifier(grid=2, distortion="mirror", **SMALL),
        (6, 7),
        None,
    ),
    Model(
        "ImageClassifier on rows",
        lambda unit: adl.ImageClassifier(
            8,
            patch_size=2,
            grid=2,
            intensity="linear",
            max_iter=1,
            distortion="none",
            image_shape=(1, -1),
        ),
    ),
    Model("KernelADL", lambda unit: adl.KernelADL(12, n_landmarks=10, max_iter=3)),
    Model("DPLClassifier", lambda unit: adl.DPLClassifier()),
]

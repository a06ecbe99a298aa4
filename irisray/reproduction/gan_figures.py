"""The GAN paper's experiments, and its figures in percent: GAR at FAR 0.1, 0.01 and 0.001, and then the EER."""

from typing import Any, NamedTuple

Figures = tuple[float | None, float | None, float | None, float | None]


class Method(NamedTuple):
    matcher: str
    resolution: str = "hr-hr"  # Of VIS and then NIR. A cGAN lowers its own input's.
    part: str | None = None  # What is trained for it, and with which changes to the preset.
    changes: tuple[tuple[str, Any], ...] = ()


METHODS = {
    **{
        f"cpGAN {one}": Method("cpgan", one, "cpgan", (("resolution", one),))
        for one in ("hr-hr", "hr-lr", "lr-hr", "lr-lr")
    },
    **{f"cGAN {one}": Method("cgan", "hr-hr", "cgan", (("scenario", one),)) for one in ("1", "2a", "2b", "3")},
    **{f"Iris code {one}": Method("iris-code", one) for one in ("hr-hr", "lr-lr")},
}
# For each set: its own table, and the one in which the others are tested with its models.
TABLES = {"polyu": ("II", "V"), "wvu": ("III", "VI"), "cross-eyed": ("IV", "VII")}
WITHIN: dict[str, list[Figures]] = {  # In the order of METHODS.
    "polyu": [
        (99.99, 92.38, 84.98, 1.02), (96.5, 89.89, 81.21, 1.21), (93.3, 84.75, 73.45, 1.26), (82.6, 70.1, 59.97, 2.51),
        (99.5, 80.5, 70.1, 1.5), (92.83, 75.7, 69.9, 1.6), (88.89, 70.1, 56.1, 1.9), (87.49, 69.5, 64.9, 1.4),
        (74.6, 61.1, 54.5, 2.59), (71.05, 55.6, 43.1, 3.0),
    ],
    "wvu": [
        (99.54, 93, 84, 0.9), (97.04, 87.7, 80.8, 1.15), (92.89, 83.5, 72.7, 1.2), (82.52, 69.2, 59.7, 1.85),
        (97.79, 80.8, 75.1, 1.0), (94.97, 77.8, 69.5, 1.34), (83.5, 69.6, 60, 1.97), (88.53, 70.1, 67.7, 1.38),
        (76.02, 62, 56.1, 2.14), (71.7, 55.5, 42.7, 3.01),
    ],
    "cross-eyed": [
        (96.3, 89.4, 81.8, 1.1), (90.3, 81.7, 79.6, 1.28), (86.4, 78.4, 72.3, 1.31), (81.8, 62, 59, 2.55),
        (90.3, 80.09, 70.1, 1.54), (80.8, 74.8, 67.02, 1.71), (71.3, 60, 54.9, 3.04), (79, 66.8, 63.8, 2.17),
        (60, 51.5, 44.8, 3.9), (53.1, 44.2, 38.8, 5.67),
    ],
}  # fmt: skip
ACROSS_METHODS = ("cpGAN hr-hr", "cGAN 1")
ACROSS: dict[tuple[str, str], tuple[Figures, Figures]] = {  # Trained on the first set, and tested on the second.
    ("polyu", "wvu"): ((None, 88.9, 81.7, 1.13), (None, 77.8, 62.9, 1.64)),
    ("polyu", "cross-eyed"): ((None, 85.2, 77.5, 1.2), (None, 75.5, 57.9, 1.72)),
    ("wvu", "polyu"): ((None, 89.4, 81.9, 1.13), (None, 79.6, 68.9, 1.6)),
    ("wvu", "cross-eyed"): ((None, 85.8, 78.5, 1.18), (None, 76, 67.5, 1.66)),
    ("cross-eyed", "polyu"): ((None, 82.3, 74.8, 1.21), (None, 71.5, 68.9, 1.75)),
    ("cross-eyed", "wvu"): ((None, 81.5, 71.8, 1.26), (None, 69.2, 64.4, 1.9)),
}
# On PolyU: the method, the two weights that vary, and for each pair of them the GAR at FAR 0.01 and 0.001.
ABLATIONS = {
    "VIII": ("cGAN 1", ("adversarial_weight", "perceptual_weight"), {
        (1.0, 2e-3): (68.9, 54.6), (1e-2, 2e-3): (75.7, 63.5), (1e-4, 2e-3): (78.1, 66.8),
        (1e-6, 2e-3): (80.5, 70.1), (1e-6, 2e-2): (72.7, 61.4), (1e-6, 2e-1): (70.1, 58.5),
    }),
    "IX": ("cpGAN hr-hr", ("perceptual_weight", "reconstruction_weight"), {
        (1.0, 0.3): (87.3, 74.2), (0.7, 0.3): (89.7, 78.9), (0.5, 0.3): (90.1, 81.8), (0.3, 0.3): (92.38, 84.98),
        (0.3, 0.5): (89.3, 76.6), (0.3, 0.7): (85.4, 74.0), (0.3, 0.1): (87.1, 71.9),
    }),
}  # fmt: skip


class Experiment(NamedTuple):
    table: str
    name: str
    method: Method
    trained_on: str
    tested_on: str
    published: Figures


def experiments(sets: list[str]) -> list[Experiment]:
    """Every row of tables II to IX that these sets allow, in the paper's order."""
    rows = [
        Experiment(TABLES[one][0], name, METHODS[name], one, one, figures)
        for one in TABLES
        for name, figures in zip(METHODS, WITHIN[one], strict=True)
    ]
    rows += [
        Experiment(TABLES[first][1], name, METHODS[name], first, second, figures)
        for (first, second), both in ACROSS.items()
        for name, figures in zip(ACROSS_METHODS, both, strict=True)
    ]
    for table, (name, keys, cases) in ABLATIONS.items():
        for weights, gars in cases.items():
            changes = tuple(zip(keys, weights, strict=True))
            title = ", ".join([name, *(f"{key} {value:g}" for key, value in changes)])
            method = METHODS[name]._replace(changes=METHODS[name].changes + changes)
            rows.append(Experiment(table, title, method, "polyu", "polyu", (None, *gars, None)))
    return [row for row in rows if {row.trained_on, row.tested_on} <= set(sets)]

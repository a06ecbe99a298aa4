"""Fit the fusion of a matcher's scores: the Gabor paper's nu-SVR (its equation 12), made to rise with every score."""

import warnings
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from joblib import parallel_config
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.svm import NuSVR

from irisray.errors import SettingsError, TrainingError
from irisray.locations import Location
from irisray.matching.fusion import FUSED, SCORES, Fusion
from irisray.matching.matchers import matcher_of
from irisray.matching.model import Model
from irisray.matching.threshold import with_cohort
from irisray.metrics import separation
from irisray.settings import check_ranges
from irisray.training.photos import Photos
from irisray.training.runs import claim
from irisray.training.shots import Shots, people_with_mates

KERNELS = ("linear", "poly", "rbf", "sigmoid")
PAIRS = (500, 1000)  # The most genuine and impostor pairs that are fitted.
FOLDS = 3
REFIT_IMAGES = 256
STEPS = 30_000  # Of the solver. A fit that needs more is judged as it stands.
NODES = {1: 33, 2: 33, 3: 17, 4: 11}  # On each axis of the table, by how many axes it has.
TILT = 0.01  # What the table gains along each axis, even where the regression is flat.


@dataclass(frozen=True)
class SvrSettings:
    """The grid has every combination of the last four."""

    scores: tuple[str, ...] = ("energy", "phase")
    kernels: tuple[str, ...] = KERNELS
    costs: tuple[float, ...] = (0.1, 1.0, 10.0)
    nus: tuple[float, ...] = (0.2, 0.5)
    gammas: tuple[float, ...] = (0.5, 4.0)

    def __post_init__(self) -> None:
        for name, known in (("scores", SCORES), ("kernels", KERNELS)):
            if len(set(getattr(self, name)) & set(known)) < len(getattr(self, name)):
                raise SettingsError(f"{name} must be from {', '.join(known)}, each once, not {getattr(self, name)}")
        if not all(0 < one <= 1000 for one in (*self.costs, *self.gammas)) or not all(0 < nu <= 1 for nu in self.nus):
            raise SettingsError("costs and gammas must be above 0 and at most 1000, and nus above 0 and at most 1")


@dataclass(frozen=True)
class FusionSettings:
    matchers: tuple[str, ...] = FUSED
    # A threshold reaches far beyond the strangers that are seen, where only a straight line stays sharp.
    default: SvrSettings = field(default_factory=lambda: SvrSettings(("elastic", "cpgan"), ("linear",), (1.0,), (0.5,)))
    gabor_svr: SvrSettings = field(default_factory=SvrSettings)
    images: int = 512
    steps: int = STEPS
    seed: int = 0

    def __post_init__(self) -> None:
        check_ranges(self, images=(8, 4096), steps=(1, 10**9), seed=(0, 2**31))
        if not set(self.matchers) <= set(FUSED):
            raise SettingsError(f"a fusion is for {' or '.join(FUSED)}, not {', '.join(self.matchers)}")

    def svr(self, matcher: str) -> SvrSettings:
        return self.default if matcher == "default" else self.gabor_svr


def fusions_into(out: Location, model: Model, photos: Photos | None, settings: FusionSettings, threads: int) -> Model:
    """People whom the model's encoders or filters were fitted to are left out: their scores are too good."""
    if photos is None:
        shots = Shots.simulated("fusion", settings.seed, settings.images)
    else:
        fitted = model.people_seen(("cpgan", "gabor"))
        if len(people := people_with_mates(photos.records(), without=fitted)) < 2:
            raise TrainingError(
                "a fusion needs 2 people with genuine pairs whom the encoders and the filters were not fitted to, "
                f"and found {len(people)}"
            )
        shots = Shots.of(photos, model, people, settings.images)
    claim(out, {"part": "fusion", "data": shots.data, "from": model.checksum, **asdict(settings)})
    model = with_fusions(model, shots, settings, threads)
    model.save(out)
    return model


def refitted(model: Model, changed: Collection[str], spared: Collection[str] = ()) -> Model:
    """With each fusion that takes a changed score fitted again, on simulated people, unless its matcher is spared."""
    stale = {name: one.scores for name, one in model.fusions.items() if set(one.scores) & set(changed)}
    settings = FusionSettings(tuple(name for name in stale if name not in spared), images=REFIT_IMAGES)
    own = {name.replace("-", "_"): replace(settings.svr(name), scores=scores) for name, scores in stale.items()}
    if settings.matchers:
        model = with_fusions(model, Shots.simulated("fusion", 0, settings.images), replace(settings, **own))  # type: ignore[arg-type]
    return with_cohort(model) if "cpgan" in changed and "default" not in settings.matchers else model


def with_fusions(model: Model, shots: Shots, settings: FusionSettings, threads: int = 1) -> Model:
    for name in settings.matchers:
        svr = settings.svr(name)
        evidence = matcher_of(model, Fusion.plain(svr.scores)).compare(shots.probes, shots.references)
        with parallel_config("threading", n_jobs=threads):
            fusion = fit_fusion(evidence, shots, svr, settings.seed, settings.steps)
        model = replace(model, fusions={**model.fusions, name: fusion})
    return with_cohort(model) if "default" in settings.matchers else model


def fit_fusion(evidence: np.ndarray, shots: Shots, svr: SvrSettings, seed: int = 0, steps: int = STEPS) -> Fusion:
    """Mates are labelled 1 and others 0. The grid is judged by its squared error on people who are held out in turn."""
    rng = np.random.default_rng(seed)
    kinds = [
        rng.permutation(np.argwhere(one))[:most]
        for one, most in zip((shots.genuine, shots.impostor), PAIRS, strict=True)
    ]
    rows, columns = np.vstack(kinds).T
    scores, labels = evidence[rows, columns].astype(float), shots.genuine[rows, columns].astype(float)
    bounds = np.stack([scores.min(axis=0), scores.max(axis=0) + 1e-6])
    inputs = (scores - bounds[0]) / (bounds[1] - bounds[0])

    gammas = {"gamma": svr.gammas}
    own: dict[str, Any] = {"linear": {}, "poly": gammas | {"coef0": [1.0]}, "rbf": gammas, "sigmoid": gammas}
    grid = [{"kernel": [kernel], "C": svr.costs, "nu": svr.nus} | own[kernel] for kernel in svr.kernels]
    folds = GroupKFold(min(FOLDS, len(set(people := shots.person[rows]))))
    measures = {"error": "neg_mean_squared_error", "d_prime": _separation}
    search = GridSearchCV(NuSVR(max_iter=steps), grid, scoring=measures, refit="error", cv=folds)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        search.fit(inputs, labels, groups=people)

    nodes = 2 if search.best_params_["kernel"] == "linear" else NODES[len(svr.scores)]
    tried = list(zip(search.cv_results_["params"], search.cv_results_["mean_test_d_prime"].tolist(), strict=True))
    record = {
        "data": shots.data,
        "pairs": list(map(len, kinds)),
        "chosen": search.best_params_,
        "d_prime": {kernel: max(score for one, score in tried if one["kernel"] == kernel) for kernel in svr.kernels},
    }
    return Fusion(svr.scores, bounds, _rising_table(search.best_estimator_, inputs, nodes), record)


def _separation(regression: NuSVR, inputs: np.ndarray, labels: np.ndarray) -> float:
    fused = regression.predict(inputs)
    return separation(fused[labels == 1], fused[labels == 0])


def _rising_table(regression: NuSVR, inputs: np.ndarray, nodes: int) -> np.ndarray:
    """Far from its examples a kernel's answer means nothing, so there it gives way to the nodes that have some."""
    places = np.moveaxis(np.indices((nodes,) * inputs.shape[1]), 0, -1) / (nodes - 1)
    table = regression.predict(places.reshape(-1, inputs.shape[1])).reshape(places.shape[:-1])
    backed = np.zeros(table.shape, bool)
    backed[tuple(np.rint(inputs * (nodes - 1)).astype(int).T)] = True
    ceiling = np.flip(np.where(backed, table, np.inf))
    for axis in range(table.ndim):
        ceiling = np.minimum.accumulate(ceiling, axis)
    table = np.minimum(table, np.flip(ceiling))
    for axis in range(table.ndim):
        table = np.maximum.accumulate(table, axis)
    return np.asarray(table + TILT * places.sum(axis=-1))

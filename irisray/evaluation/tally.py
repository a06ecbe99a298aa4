"""One matcher's scores, reduced to counts for each probe. Any group or resample of probes is then a weighting."""

from collections.abc import Iterator

import numpy as np

from irisray import metrics
from irisray.evaluation.trial import Pairs, Trial
from irisray.metrics import Curve

FMRS = (0.1, 0.01, 0.001, 0.0001, 0.00001, 0.000001)
FPIRS = (0.1, 0.01, 0.001)
RANKS = (1, 5, 10)
HISTOGRAM_BINS = 120
Measures = dict[str, float | None]
Blocks = Iterator[tuple[Pairs, np.ndarray]]


class Tally:
    """Reads the (probes, references) scores twice, a block at a time. NaN is a failure, and never a match."""

    def __init__(self, trial: Trial, scores: np.ndarray) -> None:
        probes = len(trial.probes)
        self._best_mate, self.best_other = np.full((2, probes), np.nan, np.float32)  # NaN where there is none.
        self.nearest_other = np.zeros(probes, int)  # The reference that gave `best_other`.
        self._rank = np.full(probes, np.inf)
        self._moments = np.zeros((2, probes, 3))
        self._first_pass(trial, _blocks(trial, scores))
        self._second_pass(_blocks(trial, scores))

    def _first_pass(self, trial: Trial, blocks: Blocks) -> None:
        eye_starts = np.flatnonzero(np.diff(trial.eye[trial.references], prepend=-1))
        genuine, extremes = [], []
        for pairs, scores in blocks:
            rows, columns = np.nonzero(pairs.counted & pairs.mated)
            genuine.append((rows + pairs.rows.start, columns, scores[rows, columns]))
            if len(finite := scores[pairs.counted & np.isfinite(scores)]):
                extremes += [finite.min(), finite.max()]
            mates, others = pairs.searched & pairs.mated, pairs.searched & ~pairs.mated
            best, rivals = np.where(mates, scores, -np.inf).max(axis=1), np.where(others, scores, -np.inf)
            self._best_mate[pairs.rows] = np.where(mates.any(axis=1), best, np.nan)
            self.best_other[pairs.rows] = np.where(others.any(axis=1), rivals.max(axis=1), np.nan)
            self.nearest_other[pairs.rows] = rivals.argmax(axis=1)
            ahead = (np.maximum.reduceat(rivals, eye_starts, axis=1) >= best[:, None]).sum(axis=1)
            self._rank[pairs.rows] = np.where(np.isfinite(best), ahead + 1, np.inf)
        self.genuine_probes, self.genuine_references, self.genuine_scores = map(
            np.concatenate, zip(*genuine, strict=True)
        )
        self.histogram_edges = np.histogram_bin_edges(np.array(extremes, float), HISTOGRAM_BINS)

    def _second_pass(self, blocks: Blocks) -> None:
        thresholds = metrics.thresholds_for(self.genuine_scores)
        self._genuine_bins = metrics.bin_of(self.genuine_scores, thresholds)
        self._impostor_counts = np.zeros((len(self._rank), len(thresholds) + 1), np.float32)
        self.impostor_pairs = np.zeros(len(self._rank), int)
        self.histograms = np.zeros((2, HISTOGRAM_BINS), int)  # Genuine, then impostor.
        for pairs, scores in blocks:
            impostors = pairs.counted & ~pairs.mated
            self.impostor_pairs[pairs.rows] = impostors.sum(axis=1)
            for row, (line, wanted) in enumerate(zip(scores, impostors, strict=True), pairs.rows.start):
                bins = metrics.bin_of(line[wanted], thresholds)
                self._impostor_counts[row] = np.bincount(bins, minlength=len(thresholds) + 1)
            for kind, wanted in enumerate((pairs.counted & pairs.mated, impostors)):
                scored = wanted & np.isfinite(scores)
                values = np.where(scored, scores, 0).astype(float)
                sums = (scored.sum(axis=1), values.sum(axis=1), np.einsum("ij,ij->i", values, values))
                self._moments[kind, pairs.rows] = np.stack(sums, axis=1)
                self.histograms[kind] += np.histogram(
                    values[scored], HISTOGRAM_BINS, tuple(self.histogram_edges[[0, -1]])
                )[0]

    def curve(self, weights: np.ndarray) -> Curve:
        """`weights` says how many times each probe counts."""
        impostor = (weights.astype(np.float32) @ self._impostor_counts).astype(float)
        return Curve(np.bincount(self._genuine_bins, weights[self.genuine_probes], len(impostor)), impostor)

    def searches(self, weights: np.ndarray) -> Curve:
        """Each probe is searched twice: with its mates, and as a stranger without them."""
        mated, strange = (np.repeat(best, weights) for best in (self._best_mate, self.best_other))
        return Curve.of(mated[~np.isnan(mated)], strange[~np.isnan(strange)])

    def cmc(self, weights: np.ndarray, rank: int) -> float | None:
        """The share of the probes with a mate whose own eye is within the first `rank` eyes. Ties count against it."""
        mated = weights * ~np.isnan(self._best_mate)
        return float(mated @ (self._rank <= rank) / mated.sum()) if mated.any() else None

    def measure(self, weights: np.ndarray) -> Measures:
        curve, searches = self.curve(weights), self.searches(weights)
        measures = {"eer": curve.eer(), "auc": curve.auc(), "d_prime": metrics.d_prime(*(weights @ self._moments))}
        for fmr in FMRS:
            fnmr = measures[f"fnmr_at_fmr_{fmr:f}".rstrip("0")] = curve.fnmr_at(fmr)
            measures[f"gar_at_fmr_{fmr:f}".rstrip("0")] = None if fnmr is None else 1 - fnmr
        measures |= {f"rank_{rank}": self.cmc(weights, rank) for rank in RANKS}
        return measures | {f"fnir_at_fpir_{fpir}": searches.fnmr_at(fpir) for fpir in FPIRS}


def _blocks(trial: Trial, scores: np.ndarray) -> Blocks:
    for pairs in trial.blocks():
        block = np.asarray(scores[pairs.rows])
        yield pairs, np.where(np.isnan(block), -np.inf, block)

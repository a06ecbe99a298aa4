"""Filter many strips at once, and reduce each block of each response to its mean magnitude and its sum."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from irisray.eye.strip import COLUMNS
from irisray.gabor.bank import Filter

STEP = 2  # A block begins at every second column, so that a probe can turn by that much.
POSITIONS = COLUMNS // STEP
LATTICE = (2, 4)  # Magnitude varies slowly, so it is taken at every second row and fourth column.
NEGLIGIBLE = 1e-3  # Of a filter's peak gain: frequencies with less are cropped.
Reduced = tuple[np.ndarray, np.ndarray]  # Magnitudes and sums: (lattice columns or positions, strips, rows of blocks).


class Planes:
    """(strips, rows, 512) pixels. Filters wrap round the ring, and see zeros beyond its two edges."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels = pixels.astype(np.float32)
        # Along the ring, once for any number of filters: (frequencies from -256, strips, rows).
        self._spectra = np.ascontiguousarray(np.fft.fftshift(np.fft.fft(self.pixels), axes=2).transpose(2, 0, 1))

    def divided_after(self, one: Filter, block: tuple[int, int]) -> Reduced:
        """Only the filter's band is touched, and only the rows and columns that the blocks need are made."""
        rows, laps = np.arange(self.pixels.shape[1]), int(4 * one.width // COLUMNS) + 1
        across, along = one.factors(rows[:, None] - rows, np.arange(-laps * COLUMNS, laps * COLUMNS))
        gains = np.fft.fftshift(np.fft.fft(along.reshape(2, -1, COLUMNS).sum(axis=1), norm="forward"), axes=1)
        gains[np.abs(gains) < NEGLIGIBLE * np.abs(gains).max()] = 0
        magnitudes = np.abs(self._filtered(across[:, :: LATTICE[0]], gains, COLUMNS // LATTICE[1]))
        # Summing a block is a filter too, so it joins both factors.
        box = np.exp(1j * np.outer(2 * np.pi / COLUMNS * (np.arange(COLUMNS) - COLUMNS // 2), np.arange(block[1]))).sum(
            axis=1
        )
        sums = self._filtered(across.reshape(2, -1, block[0], len(rows)).sum(axis=2), gains * box, POSITIONS)
        return _block_means(magnitudes, block), sums

    def divided_before(self, one: Filter, block: tuple[int, int]) -> Reduced:
        """Each block is cut out and filtered alone, as in the methods that the paper compares itself with."""
        rows, columns = (np.arange(size) for size in block)
        weights = np.einsum("tyr,txc->rcyx", *one.factors(rows[:, None] - rows, columns[:, None] - columns))
        weights = weights.reshape(-1, *block)
        outputs = np.c_[weights.sum(axis=(1, 2)), weights[:, :: LATTICE[0], :: LATTICE[1]].reshape(len(weights), -1)]
        blocks = blocks_of(self.pixels, block)
        responses = blocks.reshape(-1, len(outputs)) @ outputs.astype(np.complex64, order="C").view(np.float32)
        responses = responses.view(np.complex64).reshape(*blocks.shape[:3], -1)
        return np.abs(responses[:: LATTICE[1] // STEP, ..., 1:]).mean(axis=3), responses[..., 0]

    def _filtered(self, row_weights: np.ndarray, gains: np.ndarray, columns: int) -> np.ndarray:
        """At so many evenly spaced columns: frequencies that they can't tell apart are added first."""
        folded = np.zeros((columns, len(self.pixels), row_weights.shape[1]), np.complex64)
        for weights, gain in zip(row_weights.astype(np.complex64), (columns * gains).astype(np.complex64), strict=True):
            for start in range(0, COLUMNS, columns):
                if len(kept := np.flatnonzero(gain[start : start + columns])):
                    band = slice(start + kept[0], start + kept[-1] + 1)
                    part = (self._spectra[band].reshape(-1, weights.shape[1]) @ weights.T).reshape(
                        -1, *folded.shape[1:]
                    )
                    part *= gain[band, None, None]
                    folded[kept[0] : kept[-1] + 1] += part
        return np.fft.ifft(folded, axis=0)  # With any other norm, numpy works in double precision.


def blocks_of(planes: np.ndarray, block: tuple[int, int]) -> np.ndarray:
    """A view: (positions, strips, rows of blocks, *block)."""
    wrapped = np.pad(planes, ((0, 0), (0, 0), (0, block[1] - 1)), "wrap")
    return sliding_window_view(wrapped, block, axis=(1, 2))[:, :: block[0], ::STEP].transpose(2, 0, 1, 3, 4)


def _block_means(magnitudes: np.ndarray, block: tuple[int, int]) -> np.ndarray:
    rows, columns = block[0] // LATTICE[0], block[1] // LATTICE[1]
    means = magnitudes.reshape(-1, rows) @ np.full(rows, 1 / (rows * columns), np.float32)
    means = means.reshape(*magnitudes.shape[:2], -1)
    return np.asarray(sum(np.roll(means, -shift, axis=0) for shift in range(columns)))

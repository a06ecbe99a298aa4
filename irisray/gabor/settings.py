"""What decides the Gabor paper's features."""

from dataclasses import dataclass

from irisray.errors import SettingsError
from irisray.eye.strip import ROWS
from irisray.settings import check_ranges

GABOR_SCORES = ("energy", "phase")
ROI_ROWS = 48  # From the pupil outwards.
BLOCK_ROWS, BLOCK_COLUMNS = (2, 4, 8, 16), (4, 8, 16, 32)
# What a bank may be, and what the swarm searches.
BOUNDS = {"k_max": (4.0, 96.0), "factor": (1.1, 3.0), "scales": (1, 7), "orientations": (1, 8)}
DIVISIONS = ("response", "image")


@dataclass(frozen=True)
class GaborSettings:
    """The first four are the paper's Kmax, f, M and N, and their defaults are its fixed bank."""

    k_max: float = 64.0  # Cycles in half the ring, which is 256 pixels.
    factor: float = 2.0
    scales: int = 6
    orientations: int = 4
    block: tuple[int, int] = (8, 8)  # Rows and columns.
    roi: bool = True  # Otherwise the whole strip counts, with its lids and lashes.
    divide: str = "response"  # With "image", each block is filtered alone.

    def __post_init__(self) -> None:
        check_ranges(self, **BOUNDS)
        if self.block[0] not in BLOCK_ROWS or self.block[1] not in BLOCK_COLUMNS:
            raise SettingsError(
                f"a block's rows must be one of {BLOCK_ROWS} and its columns one of {BLOCK_COLUMNS}, not {self.block}"
            )
        if self.divide not in DIVISIONS:
            raise SettingsError(f"divide must be {' or '.join(DIVISIONS)}, not {self.divide!r}")

    def __str__(self) -> str:
        return (
            "Kmax {k_max:.1f}, f {factor:.2f}, M {scales}, N {orientations}, in blocks of {block[0]}x{block[1]}".format(
                **vars(self)
            )
        )

    @property
    def rows(self) -> int:
        return ROI_ROWS if self.roi else ROWS

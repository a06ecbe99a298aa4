"""The tables and plots that searches write."""

import csv
import io
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from irisray.locations import Location, write


def write_table(file: Location, rows: Sequence[Mapping[str, object]]) -> None:
    table = io.StringIO()
    writer = csv.DictWriter(table, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write(file, table.getvalue().encode())


def write_plot(file: Location, figure: Figure) -> None:
    figure.savefig(plot := io.BytesIO(), format="png", dpi=130)
    write(file, plot.getvalue())

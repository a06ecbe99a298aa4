"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Sources = Annotated[
    list[str], Argument(metavar="SOURCE...", help="Images, folders, known sets' roots, or CSV or Parquet manifests.")
]
GalleryPlace = Annotated[str, Argument(metavar="GALLERY", help="Its folder, or a postgresql:// URL.")]
AnyPlace = Annotated[
    str,
    Argument(metavar="GALLERY", help="Its folder, a postgresql:// URL, or the service's URL with IRISRAY_TOKEN set."),
]
OnRay = Annotated[bool, Option("--ray", help="Run on Ray Data, resumably. OUT is then a folder, local or s3://.")]
JobFolder = Annotated[str | None, Option("--out", help="Run on Ray, and keep the answers and the progress here.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
ModelFolder = Annotated[str | None, Option("--model", help="A model's folder, in place of the default one.")]
Segmenter = Annotated[str | None, Option(help="learned, or hough for the Gabor paper's. Default: the model's.")]
Gates = Annotated[Path | None, Option(help="A TOML file of quality limits, in place of the defaults.")]
Scenario = Annotated[str | None, Option(help="The cGAN's: 1, 2a, 2b or 3.")]
Spectrum = Annotated[str | None, Option(help="nir or vis, for unlabelled images. Otherwise colour is taken for vis.")]
MaxRotation = Annotated[float, Option(help="Degrees of rotation to allow each way, from 20 to 180.")]
Mirror = Annotated[bool, Option("--mirror", help="Also try each probe's mirror image.")]
Protocol = Annotated[
    str, Option(help="default, cross-set, polyu, cross-eyed, wvu, gabor-casia-v1, gabor-casia-v4 or gabor-jlubr.")
]
Eyes = Annotated[Path | None, Option(help="A table of the subjects, and perhaps eyes, to use. Default: all.")]

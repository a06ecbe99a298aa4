"""Enrol into a gallery on a small disk until it is full: python full_disk.py DISK SOURCE"""

import shutil
import sys
from pathlib import Path

from irisray import Gallery
from irisray.data.sources import collect
from irisray.errors import GalleryError

disk, (first, *others) = Path(sys.argv[1]), collect(sys.argv[2])
Gallery(disk / "gallery").enroll(first)
with Gallery(disk / "gallery") as gallery:
    gallery.check()
    (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - 600_000))
    acknowledged = [first]
    try:
        for record in others:
            gallery.enroll(record, check=False)
            acknowledged.append(record)
    except GalleryError as error:
        print(error)
    (disk / "ballast").unlink()
    assert gallery.check().to_dict() == {"templates": len(acknowledged), "faults": ()}
    assert [one.candidates[0].subject for one in gallery.identify(acknowledged)] == [
        one.subject for one in acknowledged
    ]
    assert gallery.enroll(others[-1], check=False)[0].status == "enrolled"

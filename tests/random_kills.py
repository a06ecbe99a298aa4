"""Kill children that change a gallery, and check it against what they acknowledged: random_kills.py GALLERY KILLS"""

import itertools
import json
import os
import random
import signal
import sys
import time
from collections import Counter

import numpy as np
import torch

from irisray import Gallery
from irisray.gallery import schema
from irisray.gallery.segments import eye_key
from irisray.gallery.store import Entry
from irisray.matching.matchers import bytes_of, make_matcher
from irisray.matching.model import load_model

schema.SEGMENT = 8
torch.set_num_threads(1)
TEMPLATES = bytes_of(make_matcher("default", load_model()).cohort)
place, rng, people, counts = sys.argv[1], random.Random(0), set(), Counter()


def work(kill, pipe):
    """Each change is announced before it is made, and acknowledged after."""
    own, gallery = random.Random(kill), Gallery(place)
    gallery.session().snapshots.latest()
    for step in itertools.count():
        if len(people) > 12 and own.random() < 0.5:
            people.remove(name := own.choice(sorted(people)))
            os.write(pipe, f"delete {name}\n".encode())
            gallery.delete(name)
        else:
            people.add(name := f"{kill}-{step}")
            os.write(pipe, f"enrol {name}\n".encode())
            entries = [Entry(name, "left", "nir", f"{name} {n}", own.choice(TEMPLATES)) for n in range(3)]
            gallery.session().store.add(entries, generation=1, since=0)
        os.write(pipe, b"done\n")
        gallery.session().snapshots.latest()


with Gallery(place) as first:
    first.session(create=True)
for kill in range(int(sys.argv[2])):
    reading, writing = os.pipe()
    if not (child := os.fork()):
        work(kill, writing)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        lines = [pipe.readline()]
        time.sleep(rng.uniform(0, 0.06))
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL
        lines += pipe.readlines()
    unsure = set()
    for (action, name), done in itertools.zip_longest(map(str.split, lines[::2]), lines[1::2]):
        (unsure.add if not done else people.add if action == "enrol" else people.remove)(name)
        counts[action if done else "cut short"] += 1
    with Gallery(place) as gallery:
        with gallery.session().store.changing():  # A server may still be committing for the dead child, so wait a turn.
            pass
        snapshot = gallery.session().snapshots.latest()
        keys = Counter(snapshot.column("keys", places := np.arange(len(snapshot))).tolist())
        people = (people - unsure) | {name for name in unsure if eye_key(name) in keys}
        assert keys == {eye_key(name): 3 for name in people}, (kill, len(keys), len(people), lines[-3:])
        assert not len(places) or set(bytes_of(snapshot.take(places))) <= set(TEMPLATES)
        assert kill % 10 or gallery.check().to_dict() == {"templates": 3 * len(people), "faults": ()}
print(json.dumps(counts))

"""The store's promises, on SQLite and, among the long tests, on PostgreSQL."""

import errno
import json
import shutil
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import settings, stateful
from hypothesis import strategies as some

import irisray
from irisray import Gallery
from irisray.errors import GalleryError
from irisray.gallery import enrolment, schema
from irisray.gallery.segments import eye_key

HERE = Path(__file__).parent


def best(gallery, record, **options):
    (result,) = gallery.identify(record, **options)
    return result.candidates[0].subject if result.decision == "match" else None


def stored_bytes(gallery):
    folders = {gallery.database.folder or gallery.database.cache}
    return b"".join(file.read_bytes() for folder in folders for file in folder.rglob("*") if file.is_file())


def test_any_order_of_enrolments_deletions_reopenings_and_damage_agrees_with_a_dictionary(new_place, shots):
    pictures, people = shots(range(1, 5)), [f"polyu-{n:03}" for n in range(1, 5)]

    class Machine(stateful.RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            place, self.model = new_place(), {0: people[0]}
            self.handles = [Gallery(place), Gallery(place)]
            self.handles[0].enroll(pictures[0])

        @stateful.rule(handle=some.integers(0, 1), numbers=some.lists(some.integers(0, 7), min_size=1, max_size=5))
        def enrol(self, handle, numbers):
            results = self.handles[handle].enroll([pictures[n] for n in numbers], check=False)
            for number, result in zip(numbers, results, strict=True):
                assert result.status == ("already_enrolled" if number in self.model else "enrolled")
                self.model[number] = pictures[number].subject

        @stateful.rule(handle=some.integers(0, 1), subject=some.sampled_from(people))
        def delete(self, handle, subject):
            if own := [number for number, name in self.model.items() if name == subject]:
                assert self.handles[handle].delete(subject) == len(own)
                self.model = {number: name for number, name in self.model.items() if name != subject}

        @stateful.rule(handle=some.integers(0, 1))
        def reopen(self, handle):
            self.handles[handle].close()

        @stateful.rule(which=some.integers(0, 9), length=some.sampled_from([0, 100, 5000]))
        def cut_a_file(self, which, length):
            if files := sorted(self.handles[0].database.cache.glob("*")):
                with files[which % len(files)].open("r+b") as file:
                    file.truncate(length)

        @stateful.rule(handle=some.integers(0, 1), number=some.integers(0, 7), shortlist=some.sampled_from([None, 1]))
        def search(self, handle, number, shortlist):
            (found,) = self.handles[handle].identify(pictures[number], top=99, shortlist=shortlist, fpir=1e-6)
            assert (found.candidates[0].subject if found.decision == "match" else None) == self.model.get(number)
            assert len(found.candidates) == min(shortlist or 99, len(self.model))

        def teardown(self):
            assert self.handles[0].check().to_dict() == {"templates": len(self.model), "faults": ()}
            for handle in self.handles:
                handle.close()

    stateful.run_state_machine_as_test(Machine, settings=settings(max_examples=8, stateful_step_count=25))


def test_threads_create_enrol_search_and_delete_at_once(new_place, shots):
    place = new_place()

    def churn(record):
        with Gallery(place) as gallery:
            for _ in range(2):
                gallery.enroll(record)
                assert best(gallery, record, shortlist=2) == record.subject
                gallery.delete(record.subject)
                assert best(gallery, record, fpir=1e-6) is None
            gallery.enroll(record)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(churn, shots(eyes=["left"])))
    assert Gallery(place).check().to_dict() == {"templates": 8, "faults": ()}


def test_a_deleted_person_leaves_the_files_and_the_caches(filled, shots):
    filled.identify(shots([1]))
    template = filled.session().snapshots.latest().segments[0].templates[:1]
    with filled.database.reading() as connection:
        png = connection.scalar(sql.select(schema.crops.c.png).where(schema.crops.c.id == 0))
    traces = [
        template["code"].tobytes()[100:132],
        template["embedding"].tobytes()[:32],
        eye_key("polyu-001").to_bytes(8, "little"),
    ]
    traces += [b"polyu-001", png[100:132]] if filled.database.folder else []
    (filled.database.cache / ".left-by-a-kill.partial").write_bytes(template.tobytes())
    assert all(trace in stored_bytes(filled) for trace in traces)
    with Gallery(filled.place) as other:
        other.delete("polyu-001")
    assert not any(trace in stored_bytes(filled) for trace in traces)
    assert best(filled, shots([1])[0]) is None


def test_no_import_or_resumed_enrolment_brings_them_back_but_a_new_one_does(filled, shots, tmp_path, monkeypatch):
    monkeypatch.setattr(enrolment, "IMAGES_PER_COMMIT", 2)
    filled.export(tmp_path / "before.parquet")
    records = shots([7, 8], shot=1)
    assert next(filled.enroll_each(records)).status == "enrolled"
    filled.delete("polyu-001", "polyu-007")
    refused = [one for one in filled.import_(tmp_path / "before.parquet") + filled.enroll(records) if one.reason]
    assert [one.subject for one in refused] == ["polyu-001"] * 2 + ["polyu-007"] * 2
    assert ("was deleted" in refused[0].reason, filled.info().subjects) == (True, 6)
    assert [one.status for one in filled.enroll(records)] == ["enrolled"] * 2 + ["already_enrolled"] * 2


@pytest.mark.parametrize("suffix", [".index", ".templates"])
@pytest.mark.parametrize("harm", ["cut", "altered", "swapped", "removed"])
def test_a_damaged_cache_is_noticed_and_rebuilt_whether_or_not_it_is_open(filled, shots, suffix, harm):
    expected = filled.identify(shots([1], shot=1), top=99)
    first, second, _ = sorted(filled.database.cache.glob(f"*{suffix}"))
    whole = first.read_bytes()
    for opened in (filled, Gallery(filled.place)):
        with first.open("r+b") as file:
            changes = {"cut": whole[:40], "altered": whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:]}
            file.truncate(file.write(changes.get(harm, second.read_bytes())))
        if harm == "removed":
            first.unlink()
        assert opened.identify(shots([1], shot=1), top=99) == expected
        if opened is filled:
            first.write_bytes(whole)
    assert first.read_bytes() == whole


def test_the_cache_of_another_history_is_not_used_after_a_restore_by_hand(shots, tmp_path, monkeypatch):
    monkeypatch.setattr(schema, "SEGMENT", 4)
    with Gallery(tmp_path / "live") as gallery:
        gallery.enroll(shots([1]))
    shutil.copytree(tmp_path / "live", tmp_path / "copy")
    for name, person in (("live", 2), ("copy", 3)):
        with Gallery(tmp_path / name) as gallery:
            gallery.enroll(shots([person]))
            assert best(gallery, shots([person])[0]) == f"polyu-00{person}"
    shutil.copy(tmp_path / "copy/gallery.sqlite", tmp_path / "live")
    assert [best(Gallery(tmp_path / "live"), shots([person])[0]) for person in (2, 3)] == [None, "polyu-003"]


def test_with_no_room_for_the_cache_a_search_fails_and_the_gallery_stays_whole(filled, shots, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", full)
        with pytest.raises(GalleryError, match="No space left"):
            filled.identify(shots([1]))
    assert (best(filled, shots([1])[0]), filled.check().faults) == ("polyu-001", ())


@pytest.mark.long
def test_a_full_disk_gives_an_error_and_leaves_the_gallery_whole(strips, tmp_path):
    script = 'mount -t tmpfs -o size=16m none "$0" && exec "$@"'
    command = [sys.executable, HERE / "full_disk.py", tmp_path, strips]
    done = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path, *command],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "disk is full" in done.stdout) == (0, True), done.stdout + done.stderr


@pytest.mark.long
def test_nothing_acknowledged_is_lost_in_200_random_kills(new_place):
    done = subprocess.run(
        [sys.executable, HERE / "random_kills.py", new_place(), "200"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert min(json.loads(done.stdout).values()) > 50


def test_a_backup_made_during_enrolment_is_whole_and_can_be_restored(filled, new_place, shots, tmp_path):
    writer = threading.Thread(target=lambda: [filled.enroll(shots([n], shot=1), check=False) for n in range(1, 9)])
    writer.start()
    filled.backup(tmp_path / "copy")
    writer.join()
    Gallery(tmp_path / "copy").backup(place := new_place())
    with Gallery(place) as restored:
        count = restored.info().templates
        assert (count in range(12, 29, 2), restored.check().faults) == (True, ())
        assert [best(restored, one) for one in shots([1, 6], ["left"], shot=1)] == ["polyu-001", "polyu-006"]
        assert [one.status for one in restored.enroll(shots([8]))] == ["enrolled"] * 2
        assert [line.action for line in restored.audit("polyu-006")][:1] == ["enrol"]
    with pytest.raises(GalleryError, match="already holds a gallery"):
        filled.backup(place)


def test_the_audit_log_says_who_did_what_names_no_subject_and_cant_be_changed(filled, shots):
    with Gallery(filled.place, actor="desk 4") as desk:
        desk.identify([shots([2], shot=1)[0], shots([8])[0], b""], fpir=1e-6)
        desk.delete("polyu-002")
    lines = [(one.actor, one.action, one.outcome) for one in filled.audit()]
    assert lines[6:] == [
        *(("desk 4", "search", one) for one in ("match", "no_match", "unusable")),
        ("desk 4", "delete", "2 templates"),
    ]
    assert [line.action for line in filled.audit("polyu-002")] == ["enrol", "search", "delete"]
    assert "polyu" not in repr(list(filled.audit()))
    for change in (schema.audit.delete(), schema.audit.update().values(actor="nobody")):
        with pytest.raises(GalleryError, match="can only be added to"), filled.database.writing() as connection:
            connection.execute(change)


def test_damage_in_the_database_is_named_and_never_searched(filled, shots, cli):
    with filled.database.writing() as connection:
        connection.execute(schema.templates.update().where(schema.templates.c.id == 0).values(template=bytes(3088)))
        connection.execute(schema.crops.update().where(schema.crops.c.id == 1).values(png=b"lost"))
    done = cli("gallery", "check", filled.place)
    assert (done.status, done.out.count("'polyu-001'"), "found 2 faults" in done.out) == (1, 2, True)
    with pytest.raises(GalleryError, match=r"a template of 'polyu-001' .* is damaged"):
        filled.identify(shots([2]))
    filled.delete("polyu-001")
    assert (best(filled, shots([2])[0]), filled.check().faults) == ("polyu-002", ())


def test_the_migrations_end_in_the_schema(filled):
    with filled.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


@pytest.mark.parametrize("archive", sorted(HERE.glob("stored/*.tar.xz")), ids=lambda file: file.name)
def test_a_gallery_of_each_stored_format_opens_whole(archive, tmp_path):
    with tarfile.open(archive) as stored:
        stored.extractall(tmp_path, filter="data")
    with Gallery(tmp_path / "gallery") as gallery:
        assert (gallery.check().to_dict(), gallery.info().subjects) == ({"templates": 4, "faults": ()}, 2)
        assert gallery.session().store.size() == 4
        assert [one.name for one in gallery.tokens()] == ([] if archive.name.startswith("gallery-1") else ["kept"])
        assert [line.action for line in gallery.audit("deleted")] == ["enrol", "delete"]
        for _ in ("with its own model", "upgraded"):
            assert [best(gallery, tmp_path / f"{name}.jpg", fpir=1e-4) for name in ("Zoë", "deleted")] == ["Zoë", None]
            gallery.upgrade()
    assert irisray.Gallery(tmp_path / "new").import_(tmp_path / "export.parquet")[0].status == "enrolled"


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mysql://eyes:s3cret@127.0.0.1/eyes", "a URL like postgresql://"),
        ("postgresql://eyes:s3@s3cret@127.0.0.1/eyes", "percent-encoded"),
        ("postgresql://eyes:s3cret@/eyes?host={folder}&password=s3cret", "can't be used: connection"),
    ],
)
def test_a_url_that_cant_work_is_refused_without_its_password(url, cause, cli, tmp_path):
    done = cli("gallery", "info", url.format(folder=tmp_path))
    assert (done.status, cause in done.err, "s3cret" in done.err) == (2, True, False)


def test_names_stay_text(filled, shots):
    name = "Robert'); DROP TABLE entries;-- %s :x é"
    filled.enroll(replace(shots([7])[0], subject=name))
    assert (best(filled, shots([7], shot=1)[0]), filled.delete(name)) == (name, 1)

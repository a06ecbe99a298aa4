"""The console in Chromium. Screenshots are left in each test's folder."""

import csv
import shutil

import pytest

pytestmark = pytest.mark.long
NAME = "=1+1<img src=x onerror=alert(1)>\",'&"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def page(desk, tmp_path):
    """It must ask nothing of another address, and raise no error and no dialog of its own."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[*QUIET, loopback_only])
        own, asked, troubles = browser.new_page(viewport={"width": 1280, "height": 800}), [], []
        own.on("request", lambda request: asked.append(request.url))
        own.on("console", lambda line: "Content Security" in line.text and troubles.append(line.text))
        for event in ("pageerror", "dialog"):
            own.on(event, troubles.append)
        own.on("filechooser", lambda _: None)  # Listening from the start, so that no key press comes before it.
        own.goto(desk.url)
        own.shot = lambda name: own.screenshot(path=tmp_path / f"{name}.png", full_page=True)
        yield own
        assert (troubles, [one for one in asked if not one.removeprefix("blob:").startswith((desk.url, "data:"))]) == (
            [],
            [],
        )


def tab_to(page, control):
    control.wait_for()
    for _ in range(40):
        if control.evaluate("node => node === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError("the keyboard can't reach it")


def press(page, role, name):
    tab_to(page, page.get_by_role(role, name=name, exact=True))
    page.keyboard.press("Enter")


def choose(page, *files):
    tab_to(page, page.locator("input[type=file]:visible"))
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Space")
    chooser.value.set_files(files)


def sign_in(page, secret):
    page.keyboard.press("Control+a")
    page.keyboard.type(f"{secret}\n")


def sees(page, text):
    page.get_by_text(text).filter(visible=True).first.wait_for()


def test_an_examiner_enrols_finds_compares_and_deletes_by_keyboard(page, desk, gallery, people, rows):
    gallery.delete(rows["nir"][0]["subject"])
    sign_in(page, "wrong")
    sees(page, "missing, wrong or revoked")
    page.shot("sign-in")
    sign_in(page, desk.secret)
    press(page, "link", "Enrol")
    choose(page, people / rows["nir"][0]["path"], people / "nir.csv")
    tab_to(page, page.get_by_label("Subject", exact=True))
    page.keyboard.type(NAME)
    page.keyboard.press("Tab")
    page.keyboard.press("L")
    press(page, "button", "Enrol")
    sees(page, "Refused: the file is not an image")
    page.shot("enrol")
    assert [one.eye for one in gallery.person(NAME).images] == ["left"]

    press(page, "link", "Search")
    choose(page, people / rows["vis"][0]["path"])
    sees(page, f"Match: {NAME}, left eye")
    sees(page, "1 in 100 searches")
    for rank in (2, 1):
        press(page, "button", f"Compare with candidate {rank}")
        sees(page, "of that agrees")
        page.shot(f"candidate-{rank}")
    assert page.evaluate("[...document.images].map(one => one.naturalWidth)") == [512] * 4
    with page.expect_download() as download:
        press(page, "button", "Export CSV of the candidates")
    exported = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [one["decision"] for one in exported] == ["match"] + ["no_match"] * 4
    assert exported[0]["subject"] == f"'{NAME}"

    press(page, "link", "People")
    tab_to(page, page.get_by_label("Subject holds"))
    page.keyboard.type("<IMG\n")
    press(page, "button", f"Open {NAME}")
    for choice, subjects in (("Keep", 8), ("Delete for good", 7)):
        press(page, "button", f"Delete {NAME}")
        page.shot("people")
        press(page, "button", choice)
        sees(page, "Enrolled images: 1" if choice == "Keep" else f"Deleted {NAME}")
        assert gallery.info().subjects == subjects

    desk.running["shard-0"] = 0
    press(page, "link", "State")
    sees(page, "no replica is running for shard-0")
    page.shot("state")


def test_a_dropped_photo_is_searched_for_and_a_token_shows_only_what_it_may(page, gallery, people, rows):
    gallery.delete(rows["vis"][0]["subject"])
    page.set_viewport_size({"width": 420, "height": 800})
    sign_in(page, gallery.create_token("desk", ["search"]).secret)
    sees(page, "Drop or choose")
    drop = """bytes => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "<b>eye</b>.png"));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(drop, list(b"junk"))
    sees(page, "No search was made")
    page.evaluate(drop, list((people / rows["vis"][0]["path"]).read_bytes()))
    sees(page, "No enrolled eye is alike enough")
    sees(page, "<b>eye</b>.png")
    page.shot("narrow")
    assert page.get_by_role("link").all_inner_texts() == ["Search", "State"]
    assert page.get_by_role("button", name="Compare").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 420

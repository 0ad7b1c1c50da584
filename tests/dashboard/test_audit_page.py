import shutil
import subprocess
import time
import zipfile

from playwright.sync_api import expect

from benchmarks.feed import feed
from ctxviz.ui.controls import MOST_CHOICES
from tests.dashboard.served import CTXVIZ, button, download, enter, pane, plot


def upload(page, paths, as_folder=False):
    page.locator("input[type=file]").nth(0 if as_folder else 1).set_input_files(paths)


def test_an_uploaded_directory_leads_from_a_broken_link_to_its_line(serve, visit, folder, tmp_path):
    shutil.rmtree(folder / "trails")
    [record] = folder.glob("large_tool_results/*")
    record.write_text(record.read_text().replace("Record 2: ", "Record 2: edited ", 1))
    (folder / ".DS_Store").write_bytes(b"\0")
    page = visit(f"{serve(tmp_path / 'empty').url}/audit")
    upload(page, folder, as_folder=True)

    expect(page.locator(".verdict")).to_contain_text("1 problem")
    expect(page.locator(".differences .found")).to_contain_text("Record 2: edited")
    expect(page.get_by_text("with no recording nothing says")).to_be_visible()
    expect(plot(page, "map")).to_contain_text("differs")
    assert record.name in download(page, "links as CSV").read_text()
    button(page, "show me").click()
    expect(page.locator(".line[data-target]")).to_contain_text("Record 2: edited")
    expect(page.get_by_text("estimate, rebuilt from history")).to_be_visible()
    page.go_back()
    expect(page.locator(".verdict")).to_contain_text("1 problem")


def test_an_uploaded_zip_is_private_restorable_and_cleaned_up(serve, visit, folder, sample, tmp_path):
    shutil.copytree(sample, tmp_path / "offload/sound")
    [record] = folder.glob("large_tool_results/*")
    original = record.read_bytes()
    record.unlink()
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    server = serve(tmp_path / "empty", TMPDIR=scratch)
    page = visit(f"{server.url}/audit")
    upload(page, shutil.make_archive(tmp_path / "runs", "zip", tmp_path / "offload"))

    expect(page.locator(".finding.bad")).to_contain_text("A record is missing")
    expect(page.get_by_text("2 of 2 folders checked, 1 with problems")).to_be_visible()
    button(page, "Restore").click()
    mended = shutil.copy(download(page, "Download the mended copy"), tmp_path / "mended.zip")
    assert zipfile.ZipFile(mended).read(f"offload/large_tool_results/{record.name}") == original
    assert subprocess.run([*CTXVIZ, "audit", mended], capture_output=True).returncode == 0
    button(page, "Close").click()
    button(page, "show me").click()
    expect(pane(page, "Record")).to_contain_text("This is the recorder's copy")

    expect(visit(page.url).get_by_role("alert")).to_contain_text("belonged to an earlier visit")
    assert list(scratch.glob("ctxviz-*"))
    page.close()
    for _ in range(300):
        time.sleep(0.1 * bool(list(scratch.glob("ctxviz-*"))))
    assert not list(scratch.glob("ctxviz-*"))


def test_samples_paths_and_unusable_input(serve, visit, folder, tmp_path):
    page = visit(f"{serve(tmp_path / 'empty').url}/audit")
    verdict, path = page.locator(".verdict"), page.get_by_label("or give a path")
    button(page, "Try a sound sample").click()
    expect(verdict).to_contain_text("Nothing was lost")
    button(page, "Try a damaged sample").click()
    expect(verdict).to_contain_text("2 problems")

    enter(path, str(tmp_path / "nowhere"))
    expect(page.get_by_role("alert")).to_contain_text("does not exist")
    enter(path, f'"{folder}"')
    expect(verdict).to_contain_text("Nothing was lost")
    enter(page.get_by_label("Filter by name or status"), "summary")
    expect(page.locator(".st-key-links tbody tr")).to_have_count(1)
    page.reload()
    expect(verdict).to_contain_text("Nothing was lost")
    next(folder.glob("conversation_history/*")).unlink()
    expect(verdict).to_contain_text("1 problem")

    upload(page, {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"nothing"})
    expect(page.get_by_role("alert")).to_contain_text("Nothing to read in the upload")
    upload(page, {"name": "cut.zip", "mimeType": "application/zip", "buffer": b"PK\3\4"})
    expect(page.get_by_role("alert")).to_contain_text("cut.zip")
    page.get_by_role("button", name="Back to the watched folder").click()
    expect(page.get_by_text("Drop in an offload folder")).to_be_visible()


def test_the_oldest_of_very_many_folders_is_audited_too(serve, visit, sample, tmp_path):
    shutil.copytree(sample, tmp_path / "sent/oldest")
    shutil.rmtree(tmp_path / "sent/oldest/large_tool_results")
    feed(tmp_path / "newer", 2)
    for number in range(MOST_CHOICES):
        shutil.copytree(tmp_path / "newer", tmp_path / f"sent/{number}")
    page = visit(f"{serve().url}/audit")
    enter(page.get_by_label("or give a path"), str(tmp_path / "sent"))
    expect(page.get_by_text("201 of 201 folders checked, 1 with problems")).to_be_visible()
    expect(page.locator(".verdict.bad")).to_contain_text("oldest")

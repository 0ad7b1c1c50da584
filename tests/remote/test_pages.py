"""The dashboard on a real PostgreSQL and a real S3-compatible server."""

from playwright.sync_api import expect

from tests.dashboard.conftest import browser, serve, visit  # noqa: F401
from tests.dashboard.served import button, enter, pane, plot
from tests.remote.servers import PASSWORD
from tests.remote.test_object_storage import record
from tests.remote.test_postgres import run


def test_a_thread_is_picked_from_a_database_and_its_password_never_shows(database, serve, visit):  # noqa: F811
    run(database, "first")
    run(database, "second")
    server = serve()
    page = visit(f"{server.url}/audit")
    enter(page.get_by_label("or give a path"), database.replace(PASSWORD, "not-the-password"))
    expect(page.get_by_role("alert")).to_contain_text("cannot be read")
    assert "not-the-password" not in page.content()

    enter(page.get_by_label("or give a path"), database)
    expect(page.locator(".verdict")).to_contain_text("No problem found")
    page.get_by_role("link", name="All trails").click()
    page.locator(".st-key-threads").get_by_role("button", name="first").click()
    plot(page)
    expect(page.get_by_text("from a checkpoint")).to_be_visible()
    page.locator(".st-key-records").get_by_role("button", name="large_tool_results/").first.click()
    expect(pane(page, "Record")).to_contain_text("shown lines match")
    assert PASSWORD not in page.content() + page.url + server.output


def test_a_bucket_is_polled(s3, bucket, serve, visit, tmp_path):  # noqa: F811
    page = visit(f"{serve(bucket).url}/trail")
    expect(button(page, "Take the tour")).to_be_visible()
    record(tmp_path / "run", "t1")
    s3.put(f"{tmp_path}/run/", f"{bucket}/run/", recursive=True)
    plot(page)
    expect(page.get_by_text("nothing lost")).to_be_visible()

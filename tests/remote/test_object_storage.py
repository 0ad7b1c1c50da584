"""Folders in a real S3-compatible server give the answers that they give on disk."""

import shutil

import pytest

from benchmarks.agents import reports
from ctxviz import Recorder
from ctxviz.analysis.audit import audit
from ctxviz.recording.journal import Journal
from ctxviz.sources import Source, load
from ctxviz.trail.errors import Unusable
from tests.remote.servers import HOST, Relay


def record(folder, thread, seed=7):
    reports(folder, 14, window=8_000, large_every=6, seed=seed).run([Recorder(folder)], thread)
    Journal.of(folder).close()


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run") / "offload"
    record(folder, "t1")
    return folder


@pytest.fixture
def url(local, s3, bucket):
    s3.put(f"{local}/", f"{bucket}/run 1/", recursive=True)
    return f"{bucket}/run 1"


def answers(folder):
    result = audit(folder)
    links = sorted((link.record, link.status) for link in result.links)
    return links, [finding.code for finding in result.problems], [len(t.calls) for t in folder.trails]


def test_same_answers_as_on_disk(local, url, bucket):
    expected = answers(*load([local]))
    assert expected[0] and not expected[1]
    for given in url, f"{url}/", bucket, local.as_uri():
        assert answers(*load([given])) == expected


def test_an_archive_in_a_bucket(local, s3, bucket, tmp_path):
    s3.put(shutil.make_archive(tmp_path / "run", "zip", local), f"{bucket}/run.zip")
    assert answers(*load([f"{bucket}/run.zip"])) == answers(*load([local]))


def test_polling_sees_a_loss_and_nothing_else(url, s3):
    source = Source([url])
    [before] = source.read()
    assert source.read()[0].records == before.records
    s3.rm(f"{url}/large_tool_results/call_7_0006")
    assert answers(*source.read())[1] == ["missing-record"]


def test_a_missing_bucket(s3):
    with pytest.raises(Unusable, match="Check the bucket"):
        load(["s3://no-such-bucket/run"])


def test_refused_credentials(url, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-sesame")
    with pytest.raises(Unusable, match="Check the credentials"):
        load([url])


def test_credentials_in_a_url_are_not_shown(url):
    with pytest.raises(Unusable) as refusal:
        load([url.replace("://", "://someone:open/sesame@")])
    assert "sesame" not in str(refusal.value)


def test_an_unknown_scheme():
    with pytest.raises(Unusable, match="Protocol not known"):
        load(["nonsense://somewhere/run"])


def test_a_dropped_connection_is_no_verdict_and_is_not_remembered(local, url, s3_port, monkeypatch):
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with Relay(s3_port) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{HOST}:{relay.port}")
        [folder] = load([url])
        relay.allowance = 50_000
        with pytest.raises(Unusable, match="cannot be read"):
            audit(folder)
        relay.allowance = float("inf")
        assert answers(folder) == answers(*load([local]))


def test_files_are_fetched_side_by_side(url, s3_port, monkeypatch):
    with Relay(s3_port) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{HOST}:{relay.port}")
        audit(*load([url]))
    assert relay.connections > 1  # One after another, they would all reuse the first.


def test_workers_recordings_copied_into_one_place(tmp_path):
    """Workers a and b took turns on one thread."""
    for worker, thread in {"a": "shared", "b": "shared", "c": "alone"}.items():
        record(tmp_path / worker, thread, seed=worker)
    apart = {worker: answers(*load([tmp_path / worker])) for worker in "abc"}
    for worker in "cba":
        shutil.copytree(tmp_path / worker, tmp_path / "all", dirs_exist_ok=True)
    [folder] = load([tmp_path / "all"])
    assert len(folder.companions) == 3
    calls = {trail.id: len(trail.calls) for trail in folder.trails}
    assert calls == {"shared": apart["a"][2][0] + apart["b"][2][0], "alone": apart["c"][2][0]}
    assert answers(folder)[:2] == (sorted(link for each in apart.values() for link in each[0]), [])

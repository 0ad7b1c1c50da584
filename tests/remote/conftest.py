import os
import shutil
from uuid import uuid4

import psycopg
import pytest
import s3fs

from tests.remote import servers


@pytest.fixture(scope="session")
def postgres_port():
    if not servers.postgres_programs():
        pytest.skip("PostgreSQL is not installed (apt-get install postgresql)")
    with servers.postgres() as port:
        yield port


@pytest.fixture(scope="session")
def s3_port():
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's `weed` is not on the PATH (conda-forge: seaweedfs)")
    with servers.seaweed() as port:
        yield port


@pytest.fixture
def database(postgres_port):
    """The URL of an empty database."""
    server, name = f"postgresql://agent:{servers.PASSWORD}@{servers.HOST}:{postgres_port}", f"db{uuid4().hex}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server}/{name}"


@pytest.fixture
def s3(s3_port, monkeypatch):
    """A client of our server. The environment leads ctxviz there too, and nowhere else."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    for name, value in servers.s3_environment(s3_port).items():
        monkeypatch.setenv(name, value)
    return s3fs.S3FileSystem(skip_instance_cache=True, use_listings_cache=False)


@pytest.fixture
def bucket(s3):
    """The URL of an empty bucket."""
    url = f"s3://runs-{uuid4().hex}"
    s3.mkdir(url)
    return url

"""Fixtures for the tests of a fleet."""
import itertools
import os

import pytest

from harness import wait_until
from servers import Postgres, Seaweed, postgres_programs, seaweed_program

NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def postgres():
    if not postgres_programs():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    # What was written survives a crash of the server without fsync; only a power cut needs it.
    server = Postgres("fsync=off")
    server.sql("".join(f"CREATE ROLE {role} LOGIN PASSWORD '{role}-secret';"
                       for role in ("reader", "host", "worker")))
    yield server
    server.close()


@pytest.fixture
def database(postgres, perfsmith):
    """The name of a database with a store, and rights for the roles reader, host and worker."""
    name = f"fleet{next(NUMBERS)}"
    postgres.sql(f"CREATE DATABASE {name}")
    perfsmith("store", "init", "--store", postgres.url(name), "--reader-role", "reader",
              "--host-role", "host", "--worker-role", "worker")
    return name


@pytest.fixture(scope="module")
def s3():
    if not (program := seaweed_program()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "SeaweedFS is not installed; scripts/setup-seaweedfs installs it")
    server = Seaweed(program)
    try:
        wait_until(lambda: server.request("PUT") is not None, "the bucket is made", 120)
        yield server
    finally:
        server.close()

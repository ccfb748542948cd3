"""Fleets' stores as earlier releases wrote them."""
import gzip
import hashlib

import pytest

from harness import ROOT
from test_fleet_rights import insert, permitted

DUMPS = {1: "fleet-version-1.sql.gz", 2: "fleet-version-2.sql", 3: "fleet-version-3.sql.gz"}
CURRENT = 3


def restore(postgres, name, version):
    dump = ROOT / "tests" / "fixtures" / "store" / DUMPS[version]
    with (gzip.open if dump.suffix == ".gz" else open)(dump, "rt") as text:
        postgres.sql(f"CREATE DATABASE {name}")
        postgres.sql(text.read(), name)


def digest_queries(postgres, database):
    """SQL for a digest of each table's rows, in the columns that it has now."""
    return postgres.sql("""
        SELECT format('SELECT %L, md5(string_agg(r, '''' ORDER BY r))'
                      ' FROM (SELECT ROW(%s) :: text AS r FROM %I) AS rows;',
                      relname, string_agg(quote_ident(attname), ','), relname)
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
        WHERE relnamespace = 'public' :: regnamespace AND relkind IN ('r', 'p')
          AND NOT relispartition AND attnum > 0 AND relname <> 'settings'
        GROUP BY relname""", database)


def selves(perfsmith, source):
    return {row["name"]: row["self"] for row in perfsmith.json("report", source)["rows"]}


@pytest.mark.parametrize("version", DUMPS)
def test_an_earlier_fleet_keeps_its_rows_and_roles(perfsmith, postgres, version):
    name = f"version{version}"
    restore(postgres, name, version)
    digests = digest_queries(postgres, name)
    before = postgres.sql(digests, name)
    perfsmith.env["PERFSMITH_STORE"] = postgres.url(name, "host")
    if version < CURRENT:
        assert "store init" in perfsmith("list", status=1).stderr
    perfsmith("store", "init", "--store", postgres.url(name))
    assert postgres.sql(digests, name) == before

    perfsmith("import", "-", "--host", "web2", input="main;parse 5\n")
    perfsmith("store", "tidy", "--store", postgres.url(name, "worker"))
    added, = perfsmith.json("list", "--host", "web2")["profiles"]
    assert selves(perfsmith, "store:1") == {"parse": 30, "step": 70, "main": 0, "run": 0}
    assert selves(perfsmith, f"store:{added['id']}") == {"parse": 5, "main": 0}
    if version == 2:
        # The others have timed samples too, which do not add to these counts.
        assert selves(perfsmith, "store:")["parse"] == 35
    assert not permitted(postgres, name, "machine0", [insert("standings", "web1")])


# The store of version 2 has only an import. The times are what each release itself reported.
@pytest.mark.parametrize("version, mood_ns", [(1, 70140280), (3, 68136272)])
def test_an_earlier_fleets_work_is_read(perfsmith, postgres, version, mood_ns):
    name = f"work{version}"
    restore(postgres, name, version)
    perfsmith("store", "init", "--store", postgres.url(name))
    perfsmith.env["PERFSMITH_STORE"] = postgres.url(name, "reader")
    assert selves(perfsmith, "store:2")["mood_a"] == mood_ns

    attempt = perfsmith.json("attempts", 1)
    assert (attempt["verdict"], len(attempt["pairs"])) == ("accepted", 8)
    fetch = ["attempts", 1, "-o", "candidate"]
    if version == 1:
        assert "never checked" in perfsmith(*fetch, status=1).stderr
        fetch.append("--unchecked")
    perfsmith(*fetch)
    candidate = (perfsmith.home / "candidate").read_bytes()
    assert hashlib.sha256(candidate).hexdigest() == attempt["candidate_hash"]

    job, = perfsmith.json("list", "--jobs")["jobs"]
    assert (job["state"], job["hosts"], job["healthy"]) == ("stopped", 1, 0)
    standing, = perfsmith.json("status", "--host", "web1")["binaries"]
    assert (standing["state"], standing["attempt_id"]) == ("rolled back", 1)
    runs = perfsmith.json("trace", "show", "old")["runs"]
    assert sorted(run["functions"]["sort"]["calls"] for run in runs) == [1, 2, 6, 9]

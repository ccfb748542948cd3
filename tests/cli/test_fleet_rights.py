"""What each role may do to each table."""
import hashlib
import subprocess

FOLDED = "main;parse 30\nmain;run;step 70\n"

# One row for each table, of the host {0}. The parts are added to the victim's profile and attempt.
ROWS = {
    "settings": "VALUES ('{0}', '')",
    "leases": "VALUES ('{0}', 1)",
    "blobs": "VALUES ('{0}', 1, 1, 5)",
    "blob_chunks": "VALUES ('machine1', {1}, 'x')",
    "receipts": "VALUES (1, '{0}')",
    "code": "VALUES ('{0}', 1, 'x')",
    "profiles": "VALUES (DEFAULT, 3, 1, 1, 'k', 'n', '{0}', '', 1, 0, 1, 'h', 0, 7)",
    "profile_contents": "VALUES (3, 1, 1 + {1}, 'x')",
    "binary_totals": "VALUES (3, 1, 1, 1, '/p', 'b', 'm', 'u', 1, 1, 1)",
    "attempts": "(time_ns, host, uid, profile_id) VALUES (1, '{0}', 0, 0)",
    "attempt_evidence": "VALUES (1 + {1})",
    "attempt_pairs": "VALUES (1, {1})",
    "events": "VALUES (1 + {1}, '{0}', '/p', 'healthy', 1)",
    "standings": "VALUES (1, '{0}', '/p{1}', 'b', 's', 'r', 1, 1)",
    "bars": "VALUES ('c{1}', 1, '{0}', 'r')",
    "admissions": "VALUES ('c{1}', '{0}', 1)",
    "jobs": "(original_hash, generation, build_id, path, requested_by, requested_ns)"
            " VALUES ('o{1}', 1, 'b', '/p', '{0}', 1)",
    "runs": "(experiment, time_ns, json) VALUES ('e', 1, '')",
    "documents": "VALUES ('e', '{0}', '')",
}
NAMED = {"profiles", "attempts", "events", "standings", "bars", "admissions", "jobs"}
NAMELESS = {"blobs", "receipts", "code", "runs", "documents"}


def insert(table, host, number=0):
    return f"INSERT INTO {table} {ROWS[table].format(host, number)}"


def permitted(postgres, database, role, statements):
    """Those that the role may run. Each is undone again."""
    script = "".join(f"BEGIN; {statement}; \\echo :SQLSTATE\nROLLBACK;\n"
                     for statement in statements)
    done = subprocess.run([postgres.programs / "psql", "-XqAt", "-o", "/dev/null",
                           postgres.url(database, role)], input=script, text=True,
                          capture_output=True)
    states = dict(zip(statements, done.stdout.split(), strict=True))
    # The last is a broken constraint, which only a permitted statement gets to.
    assert set(states.values()) <= {"00000", "42501", "23505"}, done.stderr
    return {statement for statement, state in states.items() if state != "42501"}


def add_victim(postgres, database, role):
    rows = [insert(table, "machine1") for table in ROWS if table not in ("settings", "leases")]
    postgres.sql(f"SELECT perfsmith_add_day(0); BEGIN; {';'.join(rows)}; COMMIT", database, role)


def check_every_right(postgres, database):
    columns = postgres.sql(
        "SELECT relname, attname FROM pg_class c JOIN pg_attribute ON attrelid = c.oid"
        " WHERE relnamespace = 'public' :: regnamespace AND relkind IN ('r', 'p')"
        " AND NOT relispartition AND attnum > 0", database)
    columns = [line.split("|") for line in columns.splitlines()]
    assert {table for table, _ in columns} == set(ROWS)
    reads = {f"SELECT FROM {table}" for table in ROWS}
    updates = {f"UPDATE {table} SET {column} = {column}" for table, column in columns}
    deletions = {f"DELETE FROM {table}" for table in ROWS}
    own = {insert(table, "machine0", 1) for table in NAMED | NAMELESS}
    foreign = {insert(table, "machine1", 1) for table in set(ROWS) - NAMELESS}
    everything = reads | updates | deletions | own | foreign

    def allowed(role):
        return permitted(postgres, database, role,
                         list(everything | {f"TRUNCATE {table}" for table in ROWS}))

    assert allowed("reader") == reads
    assert allowed("worker") == everything
    assert allowed("machine0") == reads | own | {"UPDATE blobs SET touched_ns = touched_ns"}
    return allowed, reads


def test_each_role_against_each_table(postgres, database):
    add_victim(postgres, database, "machine1")
    allowed, reads = check_every_right(postgres, database)
    nameless = {insert(table, "machine0", 1) for table in NAMELESS}
    assert allowed("host") == reads | nameless | {"UPDATE blobs SET touched_ns = touched_ns"}
    assert {statement.split()[2] for statement in allowed("machine1") if "DELETE" in statement} == \
        {"standings", "runs", "documents"}


def test_a_host_has_no_way_around(postgres, database):
    add_victim(postgres, database, "machine1")
    profile = insert("profiles", "machine0")
    assert not permitted(postgres, database, "machine0", [
        "SET ROLE host; " + insert("events", "invented"),
        insert("profiles", ""),
        profile.replace("DEFAULT, 3", "DEFAULT, 5"),
        profile.replace("DEFAULT", "nextval('profiles_id_seq') * 0 + 1"),
        "WITH p AS (" + profile + ") " + insert("binary_totals", ""),
        insert("standings", "machine0") + "; UPDATE standings SET host = 'other'"
                                          " WHERE host = 'machine0'",
        insert("standings", "machine1") + " ON CONFLICT (host, path) DO UPDATE SET memo = ''",
        insert("jobs", "machine0").replace("'o0', 1", "'o0', 3"),
        "INSERT INTO jobs VALUES (DEFAULT, 'o', 1, 'b', '/p', 'machine0', 1, 'done')",
        "INSERT INTO blobs VALUES ('b', 1, 2, 1)",
        "DELETE FROM profiles_recent_19700101",
        "SELECT perfsmith_drop_days(1)",
    ])
    assert not permitted(postgres, database, "machine1", ["UPDATE profiles SET pending = 0"])
    assert postgres.sql("UPDATE blobs SET touched_ns = 0 RETURNING touched_ns", database,
                        "machine0") == "5"


def test_a_host_that_claims_a_hash_first_spoils_no_candidate(perfsmith, postgres, database):
    for name in "original", "candidate":
        subprocess.run(["gcc", "-x", "c", "-", "-o", perfsmith.home / name], text=True, check=True,
                       input=f'const char *name = "{name}"; int main(void) {{}}')
    content = (perfsmith.home / "candidate").read_bytes()
    digest = hashlib.sha256(content).hexdigest()
    postgres.sql(f"INSERT INTO blobs VALUES ('{digest}', 2000000, 1, 1); INSERT INTO blob_chunks"
                 f" VALUES ('{digest}', 0, 'x'), ('{digest}', 1, 'y')", database, "machine0")
    perfsmith.env["PERFSMITH_STORE"] = postgres.url(database, "worker")
    perfsmith("optimize", "--binary", "original", "--candidate", "candidate")
    perfsmith("attempts", 1, "-o", "fetched")
    assert (perfsmith.home / "fetched").read_bytes() == content


def test_a_host_goes_by_the_name_of_its_role(perfsmith, postgres, database):
    perfsmith.env["PERFSMITH_STORE"] = postgres.url(database, "machine0")
    perfsmith("import", "-", input=FOLDED)
    refused = perfsmith("import", "-", "--host", "machine1", input="a 1\n", status=1)
    assert "may not write as the host 'machine1'" in refused.stderr
    assert [row["host"] for row in perfsmith.json("list")["profiles"]] == ["machine0"]


def test_only_a_shared_login_is_warned_of(perfsmith, postgres):
    postgres.sql("CREATE DATABASE grouped; CREATE ROLE hosts")
    perfsmith.env["PERFSMITH_STORE"] = postgres.url("grouped")
    assert "NOLOGIN" not in perfsmith("store", "init", "--host-role", "hosts").stderr
    assert "ROLE host NOLOGIN" in perfsmith("store", "init", "--host-role", "host").stderr

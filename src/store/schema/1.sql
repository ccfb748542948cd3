-- Version 1, for both databases. Words in braces are replaced by schema.c.

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT);

CREATE TABLE blobs (
    hash TEXT PRIMARY KEY, size BIGINT NOT NULL, place BIGINT NOT NULL, touched_ns BIGINT NOT NULL);
CREATE INDEX blobs_by_time ON blobs (touched_ns);
CREATE TABLE blob_chunks (
    hash TEXT NOT NULL, number BIGINT NOT NULL, content BYTEA NOT NULL, PRIMARY KEY (hash, number));

-- The empty host stands for all hosts. `pending` has a bit for each roll-up that is still to take
-- this profile in (history/levels.h).
CREATE TABLE profiles (
    id {PARTITIONED_ID}, kind BIGINT NOT NULL, start_ns BIGINT NOT NULL,
    duration_ns BIGINT NOT NULL, key TEXT, name TEXT, host TEXT NOT NULL, service TEXT NOT NULL,
    samples BIGINT NOT NULL, lost_samples BIGINT NOT NULL, size BIGINT NOT NULL,
    hash TEXT NOT NULL, in_blob BIGINT NOT NULL, pending BIGINT NOT NULL) {BY_KIND};
CREATE INDEX profiles_by_time ON profiles (kind, start_ns);
CREATE INDEX profiles_by_host ON profiles (host, kind, start_ns);
CREATE INDEX profiles_by_key ON profiles (key) WHERE kind < 3;
CREATE INDEX profiles_by_blob ON profiles (hash) WHERE in_blob = 1;
CREATE INDEX profiles_pending_for_host ON profiles (kind, start_ns) WHERE pending & 1 <> 0;
CREATE INDEX profiles_pending_for_fleet ON profiles (kind, start_ns) WHERE pending & 2 <> 0;

-- `content` is the profile itself, unless that is a blob.
CREATE TABLE profile_contents (
    kind BIGINT NOT NULL, start_ns BIGINT NOT NULL, profile_id BIGINT NOT NULL,
    function_totals BYTEA NOT NULL, split_totals BYTEA, content BYTEA,
    PRIMARY KEY (kind, start_ns, profile_id)) {BY_KIND};

CREATE TABLE binary_totals (
    kind BIGINT NOT NULL, start_ns BIGINT NOT NULL, profile_id BIGINT NOT NULL,
    module_kind BIGINT NOT NULL, path TEXT NOT NULL, build_id TEXT, metric TEXT NOT NULL,
    unit TEXT NOT NULL, samples BIGINT NOT NULL, value BIGINT NOT NULL,
    branches BIGINT NOT NULL) {BY_KIND};
CREATE INDEX binary_totals_by_profile ON binary_totals (kind, start_ns, profile_id);

-- One for each window that ever arrived, until its time expires.
CREATE TABLE receipts (
    start_ns BIGINT NOT NULL, key TEXT NOT NULL, PRIMARY KEY (start_ns, key)) {BY_TIME};

CREATE TABLE code (
    build_id TEXT NOT NULL, start BIGINT NOT NULL, content BYTEA NOT NULL,
    PRIMARY KEY (build_id, start));

CREATE TABLE attempts (
    id {ID}, time_ns BIGINT NOT NULL, host TEXT NOT NULL, uid BIGINT NOT NULL,
    by_daemon BIGINT NOT NULL DEFAULT 0, path TEXT,
    original_hash TEXT, original_build_id TEXT, candidate_hash TEXT, candidate_build_id TEXT,
    verdict TEXT, reason TEXT, profile_source TEXT, profile_id BIGINT NOT NULL,
    speedup DOUBLE PRECISION, speedup_low DOUBLE PRECISION, speedup_high DOUBLE PRECISION,
    timing TEXT, bolt_version TEXT, bolt_flags TEXT);
CREATE INDEX attempts_by_original ON attempts (original_hash);
CREATE INDEX attempts_by_candidate ON attempts (candidate_hash);
CREATE INDEX attempts_by_candidate_build ON attempts (candidate_build_id);
CREATE TABLE attempt_evidence (
    id BIGINT PRIMARY KEY, test_output TEXT, bolt_log TEXT, dyno_stats TEXT);
CREATE TABLE attempt_pairs (
    id BIGINT NOT NULL, number BIGINT NOT NULL, original DOUBLE PRECISION,
    candidate DOUBLE PRECISION, PRIMARY KEY (id, number));

CREATE TABLE events (
    time_ns BIGINT NOT NULL, host TEXT NOT NULL, path TEXT NOT NULL, action TEXT NOT NULL,
    attempt_id BIGINT NOT NULL, original_hash TEXT, candidate_hash TEXT, reason TEXT,
    PRIMARY KEY (time_ns, host, path, action));
CREATE INDEX events_by_candidate ON events (candidate_hash, action);
CREATE TABLE standings (
    time_ns BIGINT NOT NULL, host TEXT NOT NULL, path TEXT NOT NULL, build_id TEXT, state TEXT,
    reason TEXT, share DOUBLE PRECISION, attempt_id BIGINT NOT NULL, memo TEXT,
    PRIMARY KEY (host, path));
CREATE TABLE bars (
    candidate_hash TEXT PRIMARY KEY, time_ns BIGINT NOT NULL, host TEXT NOT NULL,
    reason TEXT NOT NULL);

CREATE TABLE runs (
    id {ID}, experiment TEXT NOT NULL, resume_key TEXT, time_ns BIGINT NOT NULL,
    json TEXT NOT NULL, UNIQUE (experiment, resume_key));
CREATE TABLE documents (
    experiment TEXT NOT NULL, name TEXT NOT NULL, json TEXT NOT NULL,
    PRIMARY KEY (experiment, name));

-- A host may write the columns before `state`. A finished job is what publishes a binary.
CREATE TABLE jobs (
    id {ID}, original_hash TEXT NOT NULL, generation BIGINT NOT NULL, build_id TEXT NOT NULL,
    path TEXT NOT NULL, requested_by TEXT NOT NULL, requested_ns BIGINT NOT NULL,
    state TEXT NOT NULL DEFAULT 'queued', worker TEXT, claims BIGINT NOT NULL DEFAULT 0,
    takeovers BIGINT NOT NULL DEFAULT 0,
    lease_end_ns BIGINT NOT NULL DEFAULT 0, finished_ns BIGINT NOT NULL DEFAULT 0,
    attempt_id BIGINT NOT NULL DEFAULT 0, verdict TEXT, reason TEXT, candidate_hash TEXT,
    canaries BIGINT NOT NULL DEFAULT 1, UNIQUE (original_hash, generation));
CREATE TABLE admissions (
    candidate_hash TEXT NOT NULL, host TEXT NOT NULL, time_ns BIGINT NOT NULL,
    PRIMARY KEY (candidate_hash, host));

-- Version 1: what only PostgreSQL needs.

CREATE INDEX profiles_by_id ON profiles (id);

-- Windows and minutes live for about a day, hours and days for weeks, and the rest for good. Each
-- of the first two groups has a partition a day, so that expiry gives its space back.
DO $$
DECLARE parent TEXT;
BEGIN
    FOREACH parent IN ARRAY ARRAY['profiles', 'profile_contents', 'binary_totals'] LOOP
        EXECUTE format('CREATE TABLE %I PARTITION OF %I FOR VALUES IN (0, 1, 2)',
                       parent || '_kept', parent);
        EXECUTE format('CREATE TABLE %I PARTITION OF %I FOR VALUES IN (3, 4)'
                       ' PARTITION BY RANGE (start_ns)', parent || '_recent', parent);
        EXECUTE format('CREATE TABLE %I PARTITION OF %I FOR VALUES IN (5, 6)'
                       ' PARTITION BY RANGE (start_ns)', parent || '_rolled', parent);
    END LOOP;
END $$;

-- These are compressed already.
ALTER TABLE profile_contents ALTER function_totals SET STORAGE EXTERNAL,
                             ALTER split_totals SET STORAGE EXTERNAL,
                             ALTER content SET STORAGE EXTERNAL;

-- Attaching a table, unlike creating a partition, does not wait for the parent's readers.
CREATE FUNCTION perfsmith_add_day(day BIGINT) RETURNS void LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
    day_ns CONSTANT BIGINT := 86400000000000;
    parent TEXT;
    child TEXT;
BEGIN
    FOREACH parent IN ARRAY ARRAY['receipts', 'profiles_recent', 'profiles_rolled',
            'profile_contents_recent', 'profile_contents_rolled', 'binary_totals_recent',
            'binary_totals_rolled'] LOOP
        child := parent || '_' || to_char(DATE '1970-01-01' + CAST(day AS INT), 'YYYYMMDD');
        CONTINUE WHEN to_regclass(child) IS NOT NULL;
        PERFORM pg_advisory_xact_lock(hashtextextended('partitions', 0));
        -- Only a query sees what was made during the wait for the lock.
        CONTINUE WHEN EXISTS (SELECT FROM pg_class WHERE relname = child
                              AND relnamespace = CAST(current_schema() AS regnamespace));
        EXECUTE format('CREATE TABLE %I (LIKE %I INCLUDING STORAGE)', child, parent);
        EXECUTE format('ALTER TABLE %I ATTACH PARTITION %I FOR VALUES FROM (%s) TO (%s)',
                       parent, child, day * day_ns, (day + 1) * day_ns);
    END LOOP;
END $$;

-- Drops the empty partitions of the days before this one. One that is in use waits for next time.
CREATE FUNCTION perfsmith_drop_days(day BIGINT) RETURNS void LANGUAGE plpgsql SECURITY DEFINER
SET lock_timeout = '200ms' AS $$
DECLARE
    part RECORD;
    used BOOLEAN;
BEGIN
    FOR part IN
        SELECT child.relname AS child, parent.relname AS parent
        FROM pg_inherits JOIN pg_class child ON child.oid = inhrelid
                         JOIN pg_class parent ON parent.oid = inhparent
        WHERE child.relkind = 'r' AND child.relnamespace = CAST(current_schema() AS regnamespace)
          AND child.relname ~ '^(receipts|(profiles|profile_contents|binary_totals)_\w+)_\d{8}$'
          AND right(child.relname, 8) < to_char(DATE '1970-01-01' + CAST(day AS INT), 'YYYYMMDD')
    LOOP
        EXECUTE format('SELECT EXISTS (SELECT FROM %I)', part.child) INTO used;
        CONTINUE WHEN used;
        BEGIN
            EXECUTE format('LOCK TABLE ONLY %I, %I', part.parent, part.child);
            EXECUTE format('SELECT EXISTS (SELECT FROM %I)', part.child) INTO used;
            IF NOT used THEN
                EXECUTE format('DROP TABLE %I', part.child);
            END IF;
        EXCEPTION WHEN lock_not_available THEN
            RETURN;
        END;
    END LOOP;
END $$;

-- `deploy` takes its candidate from an attempt, so only a role that may finish jobs may name one.
CREATE FUNCTION perfsmith_withhold_candidate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT has_table_privilege('jobs', 'UPDATE') THEN
        NEW.candidate_hash := NULL;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER withhold_candidate BEFORE INSERT ON attempts
    FOR EACH ROW EXECUTE FUNCTION perfsmith_withhold_candidate();

-- These decide about rights, so a caller must not be able to put tables of its own in their way.
DO $$
DECLARE name TEXT;
BEGIN
    FOREACH name IN ARRAY ARRAY['perfsmith_add_day', 'perfsmith_drop_days',
            'perfsmith_withhold_candidate'] LOOP
        EXECUTE format('ALTER FUNCTION %I SET search_path = %I, pg_temp', name, current_schema());
        EXECUTE format('REVOKE ALL ON FUNCTION %I FROM PUBLIC', name);
    END LOOP;
END $$;

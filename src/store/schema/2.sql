ALTER TABLE attempts ADD COLUMN check_state TEXT;
ALTER TABLE attempts ADD COLUMN set_key TEXT;
ALTER TABLE attempt_evidence ADD COLUMN moved TEXT;
ALTER TABLE attempt_evidence ADD COLUMN figures TEXT;

-- The time that a profile was recording, without gaps. Where it is NULL, `duration_ns` stands in.
ALTER TABLE profiles ADD COLUMN recorded_ns BIGINT;

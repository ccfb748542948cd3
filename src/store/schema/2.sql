ALTER TABLE attempts ADD COLUMN check_state TEXT;
ALTER TABLE attempts ADD COLUMN set_key TEXT;
ALTER TABLE attempt_evidence ADD COLUMN moved TEXT;
ALTER TABLE attempt_evidence ADD COLUMN figures TEXT;

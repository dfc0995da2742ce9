-- Everything here is rebuilt from the log whenever any file in this folder changes, so edit the files in
-- place, and give a new subject a new one.
--
-- Times are milliseconds since 1970. A `mode` is 0 for test, 1 for live and 2 for what both share.

-- One row, committed with each batch of rows.
CREATE TABLE projector_progress (
    log uuid NOT NULL,
    migrations bytea NOT NULL,
    position bigint NOT NULL
);

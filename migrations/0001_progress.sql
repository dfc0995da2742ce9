-- Everything here is rebuilt from the log whenever any file in this folder changes, so edit the files in
-- place, and give a new subject a new one. When only the code that makes a subject's rows changes, note
-- that in the subject's file.
--
-- A rebuild makes foreign keys that do not cascade, and indexes that are not unique, after the rows. An
-- index that the projector itself uses says so in a comment: 'needed while loading'. The schema is
-- renamed afterwards, so nothing may hold its name.
--
-- Times are milliseconds since 1970. A `mode` is 0 for test, 1 for live and 2 for what both share.

-- One row, committed with each batch of rows. Other releases read it, so its columns stay as they are.
CREATE TABLE projector_progress (
    log uuid NOT NULL,
    version text NOT NULL,
    migrations bytea NOT NULL,
    position bigint NOT NULL,
    touched_at bigint NOT NULL
);

-- What a rebuild has still to do once its rows are in.
CREATE TABLE projector_deferred (
    statement text NOT NULL,
    is_index boolean NOT NULL
);

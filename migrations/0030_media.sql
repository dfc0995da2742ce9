-- Deleted media keeps its row, so that its id still works as a cursor.
CREATE TABLE media (
    org uuid NOT NULL,
    id uuid NOT NULL,
    brand uuid NOT NULL,
    -- Where it was created.
    position bigint NOT NULL,
    mode smallint NOT NULL,
    deleted boolean NOT NULL,
    -- Its file's name and its alt text, in lower case.
    search text NOT NULL,
    short_terms integer[] NOT NULL,
    state bytea NOT NULL,
    PRIMARY KEY (org, id)
);
CREATE INDEX media_by_position ON media (org, mode, position) WHERE NOT deleted;
CREATE INDEX media_by_brand ON media (brand, mode, position) WHERE NOT deleted;
CREATE INDEX media_by_search ON media USING gin (search gin_trgm_ops) WHERE NOT deleted;
CREATE INDEX media_by_short_term ON media USING gin (short_terms) WHERE NOT deleted;

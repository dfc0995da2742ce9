-- An issue's text stays in the log, where lists read it from `latest`.
CREATE TABLE newsletters (
    org uuid NOT NULL,
    id uuid NOT NULL,
    brand uuid NOT NULL,
    mode smallint NOT NULL,
    -- Where it was created.
    position bigint NOT NULL,
    latest bigint NOT NULL,
    status text NOT NULL,
    subject text NOT NULL,
    -- The subject in lower case.
    search text NOT NULL,
    short_terms integer[] NOT NULL,
    -- The accounts that it is still to be sent from.
    waiting_on uuid[] NOT NULL,
    sent_at bigint,
    -- JSON of the latest figures, summed over its deliveries. Null until the first reading.
    results bytea,
    -- Whether the last reading of each delivery that was sent went well.
    is_read boolean NOT NULL,
    PRIMARY KEY (org, id)
);
CREATE INDEX newsletters_by_position ON newsletters (mode, org, position);
CREATE INDEX newsletters_by_brand ON newsletters (brand, mode, position);
CREATE INDEX newsletters_by_status ON newsletters (status, org, mode, position);
CREATE INDEX newsletters_by_sent_at ON newsletters (brand, mode, sent_at) WHERE sent_at IS NOT NULL;
CREATE INDEX newsletters_by_search ON newsletters USING gin (search gin_trgm_ops);
CREATE INDEX newsletters_by_short_term ON newsletters USING gin (short_terms);
CREATE INDEX newsletters_waiting ON newsletters (org) WHERE waiting_on <> '{}';

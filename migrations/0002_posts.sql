CREATE SCHEMA IF NOT EXISTS crier_extensions;
CREATE EXTENSION IF NOT EXISTS pg_trgm SCHEMA crier_extensions;

CREATE TABLE posts (
    org uuid NOT NULL,
    id uuid NOT NULL,
    brand uuid NOT NULL,
    -- Where it was created.
    position bigint NOT NULL,
    version bigint NOT NULL,
    updated_at bigint NOT NULL,
    -- Its place on the calendar. Null if it has no time, or was canceled, rejected or deleted.
    publish_at bigint,
    mode smallint NOT NULL,
    needs_attention boolean NOT NULL,
    status text COLLATE "C" NOT NULL,
    -- JSON, as bytes, since Postgres refuses NUL in text.
    state bytea NOT NULL,
    PRIMARY KEY (org, id)
);
CREATE INDEX posts_by_status ON posts (status, org, mode, position);
CREATE INDEX posts_by_brand ON posts (brand, mode, status, position);
CREATE INDEX posts_by_time ON posts (brand, mode, publish_at, position) WHERE publish_at IS NOT NULL;
CREATE INDEX posts_scheduled ON posts (org, mode, publish_at) WHERE status = 'scheduled';
CREATE INDEX posts_needing_attention ON posts (org, mode, position) WHERE needs_attention;

-- Apart from the posts, so that a change of status neither copies the text nor indexes it again.
CREATE TABLE post_texts (
    org uuid NOT NULL,
    post uuid NOT NULL,
    position bigint NOT NULL,
    mode smallint NOT NULL,
    -- A digest of each metadata pair; null if there is none.
    labels uuid[],
    -- The rendered text in lower case.
    search text NOT NULL,
    -- Keys for the searches that are too short for a trigram.
    short_terms integer[] NOT NULL DEFAULT '{}',
    text bytea NOT NULL,
    template uuid,
    PRIMARY KEY (org, mode, position),
    FOREIGN KEY (org, post) REFERENCES posts
);
CREATE INDEX post_texts_by_label ON post_texts USING gin (labels) WHERE labels IS NOT NULL;
CREATE INDEX post_texts_by_search ON post_texts USING gin (search gin_trgm_ops);
CREATE INDEX post_texts_by_short_term ON post_texts USING gin (short_terms);

CREATE TABLE attempts (
    org uuid NOT NULL,
    post uuid NOT NULL,
    target uuid NOT NULL,
    attempt bigint NOT NULL,
    started_at bigint NOT NULL,
    finished_at bigint,
    mode smallint NOT NULL,
    outcome text NOT NULL,
    error bytea,
    PRIMARY KEY (org, target, attempt),
    FOREIGN KEY (org, post) REFERENCES posts
);

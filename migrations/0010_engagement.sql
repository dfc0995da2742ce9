-- Each published target that can be read, with its latest figures.
CREATE TABLE engagement (
    org uuid NOT NULL,
    target uuid NOT NULL,
    post uuid NOT NULL,
    channel uuid NOT NULL,
    brand uuid NOT NULL,
    published_at bigint NOT NULL,
    read_at bigint,
    likes bigint NOT NULL DEFAULT 0,
    reposts bigint NOT NULL DEFAULT 0,
    replies bigint NOT NULL DEFAULT 0,
    quotes bigint NOT NULL DEFAULT 0,
    views bigint,
    mode smallint NOT NULL,
    -- The place in the schedule of its next reading.
    step smallint NOT NULL DEFAULT 0,
    state text NOT NULL DEFAULT 'collecting',
    -- The platform's id for each part, as JSON.
    parts bytea NOT NULL,
    PRIMARY KEY (org, target),
    FOREIGN KEY (org, post) REFERENCES posts
);
CREATE INDEX engagement_due ON engagement (channel, step, published_at) WHERE state = 'collecting';
CREATE INDEX engagement_by_time ON engagement (org, mode, published_at);

CREATE TABLE readings (
    org uuid NOT NULL,
    target uuid NOT NULL,
    position bigint NOT NULL,
    read_at bigint NOT NULL,
    likes bigint NOT NULL,
    reposts bigint NOT NULL,
    replies bigint NOT NULL,
    quotes bigint NOT NULL,
    views bigint,
    PRIMARY KEY (org, target, position),
    FOREIGN KEY (org, target) REFERENCES engagement
);

-- Why a channel's last round read nothing. Both are null if it went well.
CREATE TABLE reading_delays (
    org uuid NOT NULL,
    channel uuid NOT NULL,
    until bigint,
    cause bytea,
    PRIMARY KEY (org, channel)
);

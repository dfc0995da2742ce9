CREATE TABLE audit_entries (
    org uuid NOT NULL,
    id uuid NOT NULL,
    request uuid,
    position bigint NOT NULL,
    time bigint NOT NULL,
    mode smallint NOT NULL,
    denied boolean NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    target text NOT NULL,
    PRIMARY KEY (org, id)
);
CREATE INDEX audit_entries_in_order ON audit_entries (mode, org, position);

-- The projector passes over the messages of these orgs.
CREATE TABLE deleted_orgs (
    id uuid PRIMARY KEY
);

-- Deletes an org's rows from every table that has an `org` column, so a new table needs nothing here.
CREATE FUNCTION drop_org(deleted uuid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    item record;
    keys text[] := '{}';
    statement text;
BEGIN
    INSERT INTO deleted_orgs VALUES (deleted) ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    -- Checking a foreign key would scan the org's rows once for each row deleted. No key crosses orgs, so
    -- they all still hold afterwards.
    FOR item IN
        SELECT conrelid::regclass AS name, conname, replace(pg_get_constraintdef(oid), ' NOT VALID', '') AS rule
        FROM pg_constraint WHERE connamespace = current_schema()::regnamespace AND contype = 'f'
    LOOP
        keys := keys || format('ALTER TABLE %s ADD CONSTRAINT %I %s NOT VALID', item.name, item.conname, item.rule);
        EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', item.name, item.conname);
    END LOOP;
    FOR item IN
        SELECT attrelid::regclass AS name FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
        WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r' AND attname = 'org'
    LOOP
        EXECUTE format('DELETE FROM %s WHERE org = $1', item.name) USING deleted;
    END LOOP;
    FOREACH statement IN ARRAY keys LOOP
        EXECUTE statement;
    END LOOP;
END $$;

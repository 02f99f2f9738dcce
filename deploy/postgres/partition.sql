-- Hash-partitions the tables that grow, by family. Run it once, as the schema's
-- owner, with every mount stopped. It copies their rows in one transaction, and
-- keeps their indexes and grants. See docs/postgres.md.
DO $$
DECLARE
    parts constant int := 8;
    tab text;
    step text;
    functions text[];
    afterwards text[];
BEGIN
    -- Definitions then name their schema.
    SET LOCAL search_path = pg_catalog;
    -- Otherwise it announces the drop of functions that it then makes again.
    SET LOCAL client_min_messages = warning;
    -- A function that takes or returns a table's row type is dropped with the table.
    functions := ARRAY(SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'fsmount'::regnamespace ORDER BY oid);

    FOREACH tab IN ARRAY ARRAY['commits', 'inodes', 'entries', 'extents', 'blocks'] LOOP
        IF (SELECT relkind FROM pg_class WHERE oid = ('fsmount.' || tab)::regclass) = 'p' THEN
            RAISE 'fsmount.% is partitioned already', tab;
        END IF;
        IF EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_rewrite'::regclass AND refobjid = ('fsmount.' || tab)::regclass) THEN
            RAISE 'a view depends on fsmount.%: drop it first, and make it again afterwards', tab;
        END IF;
        afterwards := ARRAY(
            SELECT CASE WHEN indisprimary
                THEN (SELECT format('ALTER TABLE fsmount.%I ADD %s', tab, pg_get_constraintdef(oid)) FROM pg_constraint WHERE conindid = indexrelid)
                ELSE pg_get_indexdef(indexrelid) END
            FROM pg_index WHERE indrelid = ('fsmount.' || tab)::regclass
            UNION ALL
            SELECT format('GRANT %s ON fsmount.%I TO %s', privilege_type, tab, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
            FROM pg_class, aclexplode(relacl) WHERE oid = ('fsmount.' || tab)::regclass);

        EXECUTE format('ALTER TABLE fsmount.%I RENAME TO unpartitioned', tab);
        EXECUTE format('CREATE TABLE fsmount.%I (LIKE fsmount.unpartitioned INCLUDING ALL EXCLUDING INDEXES) PARTITION BY HASH (family)', tab);
        FOR part IN 0 .. parts - 1 LOOP
            EXECUTE format('CREATE TABLE fsmount.%I PARTITION OF fsmount.%I FOR VALUES WITH (MODULUS %s, REMAINDER %s)', tab || '_' || part, tab, parts, part);
        END LOOP;
        EXECUTE format('INSERT INTO fsmount.%I SELECT * FROM fsmount.unpartitioned', tab);
        DROP TABLE fsmount.unpartitioned CASCADE;
        FOREACH step IN ARRAY afterwards LOOP
            EXECUTE step;
        END LOOP;
    END LOOP;

    FOREACH step IN ARRAY functions LOOP
        EXECUTE step;
    END LOOP;
END $$;

-- The rights that the current user lacks, as rows of MissingRight. $1 says whether a migration is due.
WITH live AS (
    SELECT oid FROM pg_namespace WHERE nspname = 'voucherd'
), tables AS (
    SELECT oid, relowner, relname, format('voucherd.%I', relname) AS name, relname IN ('vouchers', 'orders', 'sales', 'entries', 'stalled') AS is_projected
    FROM pg_class WHERE relkind = 'r' AND relnamespace IN (TABLE live)
), views AS ( -- A replay defines these again, on its new tables.
    SELECT relowner, relnamespace, format('%s.%I', relnamespace::regnamespace, relname) AS name
    FROM pg_class WHERE relkind = 'v' AND oid IN (
        SELECT r.ev_class FROM pg_rewrite r JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
        WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid IN (SELECT oid FROM tables WHERE is_projected))
), table_privileges AS (
    SELECT name, string_agg(privilege, ', ') AS lacking
    FROM tables, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) privilege
    WHERE NOT has_table_privilege(oid, privilege) AND (
        is_projected OR relname LIKE 'webhook\_%'
        OR relname = 'subscriptions' AND privilege <> 'DELETE'
        OR relname = 'migrations' AND privilege = 'SELECT')
    GROUP BY name
), rights (missing, statement, only_for_replay) AS (
    -- The first migration makes the schema voucherd, and a replay makes one for its new tables.
    SELECT format('CREATE on the database %I', current_database()), format('GRANT CREATE ON DATABASE %I', current_database()),
        EXISTS (TABLE live)
    WHERE NOT has_database_privilege(current_database(), 'CREATE')
    UNION ALL
    SELECT format('%s on the schema %s', privilege, oid::regnamespace), format('GRANT %s ON SCHEMA %s', privilege, oid::regnamespace),
        oid NOT IN (TABLE live) OR privilege = 'CREATE' AND NOT $1
    FROM (TABLE live UNION SELECT relnamespace FROM views) schemas, unnest('{USAGE,CREATE}'::text[]) privilege
    WHERE NOT has_schema_privilege(oid, privilege)
    UNION ALL
    SELECT format('%s on %s', lacking, name), format('GRANT %s ON %s', lacking, name), false FROM table_privileges
    UNION ALL
    SELECT 'ownership of ' || name, format('ALTER TABLE %s OWNER', name), NOT $1
    FROM tables WHERE NOT pg_has_role(relowner, 'USAGE') AND (is_projected OR $1)
    UNION ALL
    SELECT 'ownership of the view ' || name, format('ALTER VIEW %s OWNER', name), true
    FROM views WHERE NOT pg_has_role(relowner, 'USAGE')
)
SELECT missing, format('%s TO %I', statement, current_user) AS statement, only_for_replay FROM rights ORDER BY missing

snapshot_cell_changes(table_name, snapshot_id, ducklake_name := '', schema := 'main') AS TABLE
-- A table's own column called rowid hides the real one, so columns are named by position. Spare names are ignored.
-- MATERIALIZED and OFFSET 0 keep filters and statistics away from DuckLake's scans, which both lead astray.
WITH scanned AS (FROM query(format(
    'WITH removed AS MATERIALIZED (SELECT rowid AS row_id, * FROM ducklake_table_deletions({0}) AS scan({1})),
        added AS MATERIALIZED (SELECT rowid AS row_id, * FROM ducklake_table_insertions({0}) AS scan({1}))
    SELECT -1 AS side, * FROM (FROM removed OFFSET 0) UNION ALL SELECT 1, * FROM (FROM added OFFSET 0)',
    coalesce(
        format(
            '''{0}'', ''{1}'', ''{2}'', {3}, {3}',
            replace({lake}, '''', ''''''), replace(schema, '''', ''''''), replace(table_name, '''', ''''''),
            snapshot_id::BIGINT
        ),
        error('snapshot_cell_changes: table_name, snapshot_id and schema cannot be NULL')
    ),
    list_aggregate(list_transform(range(10000), lambda place: 'c' || place), 'string_agg')
))),
-- Steps inside one transaction show on both sides, and cancel. Values go as bytes of text, since `=` holds a month
-- equal to 30 days and follows the caller's collation.
images AS (
    SELECT sum(side) > 0 AS is_new, row_id, row_values
    FROM (SELECT side, row_id, list_value(UNPACK(encode(COLUMNS('^c[0-9]+$')::VARCHAR))) AS row_values FROM scanned)
    GROUP BY row_id, row_values HAVING sum(side) <> 0
),
cells AS (
    SELECT row_id, generate_subscripts(was.row_values, 1) AS place,
        unnest(was.row_values) AS old_bytes, unnest(now.row_values) AS new_bytes
    FROM images AS was JOIN images AS now USING (row_id) WHERE now.is_new AND NOT was.is_new
),
header AS (
    SELECT list_value(UNPACK(alias(COLUMNS(scan.*)))) AS column_names,
        list_value(UNPACK(typeof(COLUMNS(scan.*)))) AS column_types
    FROM (SELECT 1) LEFT JOIN (
        FROM ducklake_table_insertions({lake}, schema, table_name, snapshot_id::BIGINT, snapshot_id::BIGINT) LIMIT 0
    ) AS scan ON true
)
SELECT snapshot_id::BIGINT AS snapshot_id, row_id AS rowid, column_names[place] AS column_name,
    decode(old_bytes) AS old_value, decode(new_bytes) AS new_value
FROM cells, header
WHERE old_bytes IS DISTINCT FROM new_bytes
    -- The sign of a zero or a NaN prints, and is no difference.
    AND (column_types[place] NOT IN ('FLOAT', 'DOUBLE')
        OR TRY_CAST(decode(old_bytes) AS DOUBLE) IS DISTINCT FROM TRY_CAST(decode(new_bytes) AS DOUBLE))
ORDER BY row_id ASC, place ASC

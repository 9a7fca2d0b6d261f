snapshot_cell_changes(table_name, snapshot_id, ducklake_name := '', schema := 'main') AS TABLE
-- A table's own column called rowid hides the real one, so columns are named by position. Spare names are ignored.
-- MATERIALIZED and OFFSET 0 keep filters and statistics away from DuckLake's scans, which both lead astray.
-- Steps inside one transaction show on both sides, and cancel.
WITH images AS (FROM query(format(
    'WITH removed AS MATERIALIZED (SELECT rowid AS row_id, * FROM ducklake_table_deletions({0}) AS scan({1})),
        added AS MATERIALIZED (SELECT rowid AS row_id, * FROM ducklake_table_insertions({0}) AS scan({1}))
    SELECT false AS is_new, * FROM ((FROM removed OFFSET 0) EXCEPT ALL (FROM added OFFSET 0))
    UNION ALL
    SELECT true AS is_new, * FROM ((FROM added OFFSET 0) EXCEPT ALL (FROM removed OFFSET 0))',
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
pairs AS (
    SELECT row_id,
        CASE WHEN first({values}) FILTER (NOT is_new) IS DISTINCT FROM first({values}) FILTER (is_new)
        THEN list_value((first({values}) FILTER (NOT is_new))::VARCHAR, (first({values}) FILTER (is_new))::VARCHAR)
        END AS '\0'
    FROM images GROUP BY row_id HAVING bool_or(is_new) AND bool_or(NOT is_new)
),
cells AS (
    SELECT row_id, unnest(pair_list) AS cell, generate_subscripts(pair_list, 1) AS place
    FROM (SELECT row_id, list_value(UNPACK({values})) AS pair_list FROM pairs)
),
header AS (
    SELECT list_value(UNPACK(alias(COLUMNS(scan.*)))) AS column_names
    FROM (SELECT 1) LEFT JOIN (
        FROM ducklake_table_insertions({lake}, schema, table_name, snapshot_id::BIGINT, snapshot_id::BIGINT) LIMIT 0
    ) AS scan ON true
)
SELECT snapshot_id::BIGINT AS snapshot_id, row_id AS rowid, column_names[place] AS column_name,
    cell[1] AS old_value, cell[2] AS new_value
FROM cells, header
WHERE cell IS NOT NULL
ORDER BY row_id ASC, place ASC

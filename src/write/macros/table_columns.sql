-- One row: the table's columns in order. Arguments are pasted into a macro, where a caller's column called
-- table_name would bind to ours, so the catalog's columns take names that no caller uses.
SELECT coalesce(
    list(struct_pack(name := lakeledger_column, label := lakeledger_label) ORDER BY lakeledger_place ASC),
    error(concat(
        '{macro}: there is no table ', {lake}, '.', schema, '.', table_name,
        '. Name its lake with ducklake_name := and its schema with schema :='
    ))
) AS lakeledger_columns
FROM (
    SELECT c.database_name AS lakeledger_lake, c.schema_name AS lakeledger_schema, c.table_name AS lakeledger_table,
        c.column_name AS lakeledger_column, c.comment AS lakeledger_label, c.column_index AS lakeledger_place
    FROM duckdb_columns() AS c{at_top}
)
WHERE translate(lakeledger_lake, {fold}) = translate({lake}, {fold})
    AND translate(lakeledger_schema, {fold}) = translate(schema, {fold})
    AND translate(lakeledger_table, {fold}) = translate(table_name, {fold})

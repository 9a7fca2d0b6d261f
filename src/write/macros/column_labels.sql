column_labels(table_name, ducklake_name := '', schema := 'main') AS TABLE
SELECT found.entry.name AS column_name, found.entry.label AS label
FROM (SELECT unnest(lakeledger_columns) AS entry FROM ({table_columns})) AS found

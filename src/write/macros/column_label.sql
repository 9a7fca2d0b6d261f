column_label(table_name, column_name, ducklake_name := '', schema := 'main') AS
coalesce(
    (
        SELECT lakeledger_entry FROM (SELECT unnest(lakeledger_columns) AS lakeledger_entry FROM ({table_columns}))
        WHERE translate(lakeledger_entry.name, {fold}) = translate(column_name, {fold})
    ),
    error(concat('column_label: ', table_name, ' has no column ', column_name, '. column_labels() lists them'))
).label

-- A full refresh would lose the changes of snapshots that have expired since.
{{ config(materialized='incremental', full_refresh=false) }}

{#- A table function takes no subquery, so the last snapshot seen is looked up first. #}
{% set seen = run_query('SELECT max(snapshot_id) FROM ' ~ this)[0][0] if is_incremental() else none %}

SELECT snapshot_id, snapshot_time, author, change_type, id, column_name, old_value, new_value
FROM table_changes_paired(
    '{{ ref("orders") }}',
    change_types := ['insert', 'update', 'delete'],
    after := {{ 'NULL' if seen is none else seen }}
)

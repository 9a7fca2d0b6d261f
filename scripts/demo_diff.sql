SELECT snapshot_id, subject_id, column_name, old_value, new_value, author, commit_message
FROM table_changes_paired('subjects', key := ['subject_id'])
ORDER BY snapshot_id, subject_id, column_name;

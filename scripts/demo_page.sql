SELECT path, rows_shown FROM view_table_changes('subjects', key := ['subject_id'], path := 'subjects.html');

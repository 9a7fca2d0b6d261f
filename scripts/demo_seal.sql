SELECT snapshot_id, digest FROM seal_history(reason := 'Database lock', path := 'lock.txt');

-- A forged author shows, and once it is put back the seal holds again.
UPDATE __ducklake_metadata_trial.ducklake_snapshot_changes SET author = 'monitor' WHERE snapshot_id = 3;
SELECT snapshot_id, status, detail FROM verify_history(path := 'lock.txt', strict := false);
UPDATE __ducklake_metadata_trial.ducklake_snapshot_changes SET author = 'site 1 nurse' WHERE snapshot_id = 3;
SELECT snapshot_id, status FROM verify_history(path := 'lock.txt');

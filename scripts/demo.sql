-- A small invented clinical trial, in plain DuckLake SQL. It is created in the current folder.
ATTACH 'ducklake:trial.ducklake' AS trial;
USE trial;

BEGIN; -- snapshot 1
CREATE TABLE subjects (subject_id INTEGER, site INTEGER, arm VARCHAR, age INTEGER, weight_kg DECIMAL(4, 1), status VARCHAR);
COMMENT ON TABLE subjects IS 'Enrolled subjects';
COMMENT ON COLUMN subjects.subject_id IS 'Subject identifier';
COMMENT ON COLUMN subjects.site IS 'Study site';
COMMENT ON COLUMN subjects.arm IS 'Treatment arm';
COMMENT ON COLUMN subjects.age IS 'Age (years)';
COMMENT ON COLUMN subjects.weight_kg IS 'Weight (kg)';
COMMENT ON COLUMN subjects.status IS 'Study status';
INSERT INTO subjects VALUES
    (101, 1, 'placebo', 54, 81.2, 'enrolled'),
    (102, 1, 'active', 61, 154.0, 'enrolled'),
    (103, 1, 'active', 47, 66.5, 'enrolled'),
    (201, 2, 'placebo', 38, NULL, 'enrolled'),
    (202, 2, 'active', 27, 90.3, 'enrolled'),
    (299, 2, 'active', 27, 90.3, 'enrolled');
CALL trial.set_commit_message('data manager', 'Load enrolment');
COMMIT;

BEGIN; -- snapshot 2
CREATE TABLE vitals (subject_id INTEGER, visit INTEGER, systolic INTEGER, diastolic INTEGER);
COMMENT ON TABLE vitals IS 'Vital signs by visit';
COMMENT ON COLUMN vitals.systolic IS 'Systolic pressure (mmHg)';
COMMENT ON COLUMN vitals.diastolic IS 'Diastolic pressure (mmHg)';
INSERT INTO vitals VALUES (101, 1, 128, 82), (102, 1, 141, 90), (103, 1, 76, 118), (201, 1, 122, 79), (202, 1, 135, 88);
CALL trial.set_commit_message('data manager', 'Load visit 1');
COMMIT;

BEGIN; -- snapshot 3
UPDATE subjects SET weight_kg = 69.9 WHERE subject_id = 102;
CALL trial.set_commit_message('site 1 nurse', 'Weight was in pounds');
COMMIT;

BEGIN; -- snapshot 4
DELETE FROM subjects WHERE subject_id = 299;
CALL trial.set_commit_message('data manager', 'Remove duplicate of 202');
COMMIT;

BEGIN; -- snapshot 5
UPDATE subjects SET weight_kg = 74.8 WHERE subject_id = 201;
UPDATE subjects SET age = 72 WHERE subject_id = 202;
CALL trial.set_commit_message('monitor', 'Source check, site 2');
COMMIT;

BEGIN; -- snapshot 6
UPDATE vitals SET systolic = 118, diastolic = 76 WHERE subject_id = 103 AND visit = 1;
CALL trial.set_commit_message('site 1 nurse', 'Pressures were swapped');
COMMIT;

BEGIN; -- snapshot 7
ALTER TABLE subjects ADD COLUMN end_reason VARCHAR;
COMMENT ON COLUMN subjects.end_reason IS 'Reason for leaving';
CALL trial.set_commit_message('data manager', 'Protocol amendment 1');
COMMIT;

BEGIN; -- snapshot 8
UPDATE subjects SET status = 'withdrawn', end_reason = 'moved away' WHERE subject_id = 103;
CALL trial.set_commit_message('investigator', 'Consent withdrawn');
COMMIT;

BEGIN; -- snapshot 9
INSERT INTO subjects VALUES (203, 2, 'placebo', 58, 77.0, 'enrolled', NULL);
CALL trial.set_commit_message('data manager', 'Late enrolment');
COMMIT;

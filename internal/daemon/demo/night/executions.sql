CREATE TABLE executions (job_id, status, error, claimed_at, finished_at, pid, process_started_at);
INSERT INTO executions VALUES ('a25125ad6eda', 'completed', NULL, '2026-01-14T02:59:58.330515Z', '2026-01-14T03:00:03.258785Z', 4367, 1710699);
INSERT INTO executions VALUES ('13f948e0f95d', 'completed', NULL, '2026-01-14T23:59:58.564454Z', '2026-01-15T00:00:10.46819Z', 5733, 1713307);
INSERT INTO executions VALUES ('e78ee6d6161c', 'completed', NULL, '2026-01-15T01:59:58.580893Z', '2026-01-15T02:00:04.414139Z', 5869, 1714705);
INSERT INTO executions VALUES ('a25125ad6eda', 'failed', 'RuntimeError: HTTP 401: The API key for atlas-mini has expired.', '2026-01-15T02:59:58.485732Z', '2026-01-15T03:00:03.013931Z', 5954, 1715507);

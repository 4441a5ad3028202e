-- One gzip file, which can only be decompressed from its start.
-- query: json
SELECT service, level, count(*) AS n, max(duration_ms) AS worst FROM {logs_gzip} GROUP BY service, level ORDER BY service, level
-- query: csv
SELECT region, count(*) AS n, sum(quantity) AS items FROM {orders_gzip} GROUP BY region ORDER BY region

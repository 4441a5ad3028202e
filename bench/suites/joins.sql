-- Joins and subqueries of other shapes than TPC-H has: sparse and text keys, inequalities, set operations, recursion.
-- query: sparse_keys
SELECT count(*) AS n, sum(b.width) AS w FROM {hits} AS a JOIN {hits} AS b ON a.watch_id = b.watch_id WHERE a.region_id < 2000
-- query: text_keys
SELECT count(*) AS n, sum(p.n) AS s FROM {hits} AS h
JOIN (SELECT phrase, count(*) AS n FROM {hits} WHERE phrase <> '' GROUP BY phrase) AS p ON h.phrase = p.phrase
-- query: lookup
SELECT n_name, count(*) AS n FROM {tpch_lineitem} AS l LEFT JOIN {tpch_supplier} AS s ON l_suppkey = s_suppkey
LEFT JOIN {tpch_nation} AS n ON s_nationkey = n_nationkey GROUP BY n_name ORDER BY n_name
-- query: full_outer
SELECT count(*) AS n, count(c_custkey) AS c, count(o_orderkey) AS o
FROM (SELECT * FROM {tpch_customer} WHERE c_acctbal > 0) AS c FULL JOIN {tpch_orders} AS o ON c_custkey = o_custkey
-- query: as_of
SELECT count(*) AS n, sum(b.t - a.t) AS gap
FROM (SELECT o_custkey AS k, o_orderkey AS t FROM {tpch_orders} WHERE o_orderstatus = 'F') AS a
ASOF JOIN (SELECT o_custkey AS k, o_orderkey AS t FROM {tpch_orders} WHERE o_orderstatus = 'O') AS b ON a.k = b.k AND a.t <= b.t
-- query: bands
SELECT count(*) AS n, sum(s_nationkey) AS s FROM {tpch_orders} AS o
JOIN {tpch_supplier} AS s ON o_orderkey >= s_suppkey * 500 AND o_orderkey < s_suppkey * 500 + 700
-- query: not_in
SELECT count(*) AS n FROM {hits} AS h WHERE user_id NOT IN (SELECT user_id FROM {hits} WHERE engine_id > 0)
-- query: above_own_mean
SELECT count(*) AS n FROM {tpch_orders} AS o
WHERE o_totalprice > (SELECT avg(o_totalprice) FROM {tpch_orders} AS p WHERE p.o_custkey = o.o_custkey)
-- query: except
SELECT count(*) AS n FROM (SELECT user_id FROM {hits} WHERE is_refresh = 0 EXCEPT SELECT user_id FROM {hits} WHERE engine_id > 0) AS t
-- clickhouse:
SELECT count(*) AS n FROM (SELECT user_id FROM {hits} WHERE is_refresh = 0 EXCEPT DISTINCT SELECT user_id FROM {hits} WHERE engine_id > 0) AS t
-- query: descendants
WITH RECURSIVE tree AS (SELECT p_partkey AS id FROM {tpch_part} WHERE p_partkey = 2
  UNION ALL SELECT p_partkey FROM tree JOIN {tpch_part} AS p ON (p_partkey - p_partkey % 2) = 2 * id)
SELECT count(*) AS n FROM tree

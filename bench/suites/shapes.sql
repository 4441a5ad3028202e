-- Text in other shapes than the json and csv suites have.
-- query: wide_few_fields
SELECT field_0, sum(field_151) AS total, max(field_299) AS highest FROM {wide} GROUP BY field_0 ORDER BY total DESC LIMIT 10
-- query: wide_many_fields
SELECT sum(field_1 + field_14 + field_29 + field_43 + field_58 + field_71 + field_86 + field_100 + field_115 + field_128
         + field_143 + field_157 + field_172 + field_185 + field_200 + field_214 + field_229 + field_242 + field_257
         + field_271) AS total FROM {wide}
-- query: long_strings_skipped
SELECT topic, count(*) AS n FROM {articles} GROUP BY topic ORDER BY topic
-- query: long_strings_searched
SELECT count(*) AS n FROM {articles} WHERE body LIKE '%café café%'
-- query: changing_key_order
SELECT sensor, count(*) AS n, avg(celsius) AS mean FROM {shuffled} WHERE ok AND battery > 10 GROUP BY sensor ORDER BY sensor
-- query: pretty_array
SELECT sensor, max(seq) AS latest FROM {array} GROUP BY sensor ORDER BY sensor
-- query: small_json_files
SELECT level, count(*) AS n FROM {small_logs} GROUP BY level ORDER BY level
-- query: small_csv_files
SELECT region, sum(quantity) AS items FROM {small_orders} GROUP BY region ORDER BY region

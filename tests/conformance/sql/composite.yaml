tables:
  users: |
    SELECT * FROM VALUES
      (1, 1, 'ana', 'pecs'),
      (2, 2, 'Bob', 'bali'),
      (3, 3, 'cai', NULL),
      (4, NULL, 'dee', 'pecs'),
      (5, 5, 'éva', 'bali')
    AS t(id, uid, name, city)
  visits: |
    SELECT * FROM VALUES
      (1, 1, 10, TIMESTAMP'2024-05-01 10:00:00Z'),
      (2, 1, 30, TIMESTAMP'2024-05-01 10:02:00Z'),
      (3, 1, 30, TIMESTAMP'2024-05-01 10:09:00Z'),
      (4, 2, NULL, TIMESTAMP'2024-05-01 10:01:00Z'),
      (5, 2, 5, TIMESTAMP'2024-05-01 10:04:00Z'),
      (6, 4, 7, TIMESTAMP'2024-05-01 10:05:00Z'),
      (7, NULL, 1, TIMESTAMP'2024-05-01 10:06:00Z')
    AS t(id, uid, amount, ts)
cases:
- name: correlated-inequality
  sql: SELECT id, (SELECT count(*) FROM visits w WHERE w.ts < v.ts AND w.uid = v.uid) FROM visits v
  expect:
    types: [int, bigint]
    rows:
    - [1, 0]
    - [2, 1]
    - [3, 2]
    - [4, 0]
    - [5, 1]
    - [6, 0]
    - [7, 0]
- name: correlated-in-aggregate-argument
  sql: SELECT id, (SELECT sum(w.amount + w.id) FROM visits w WHERE w.amount > v.amount) FROM visits v
  expect:
    types: [int, bigint]
    rows:
    - [1, 65]
    - [2, null]
    - [3, null]
    - [4, null]
    - [5, 89]
    - [6, 76]
    - [7, 99]
- name: correlated-having
  sql: SELECT id, (SELECT count(*) + 1 FROM visits v WHERE v.uid = u.uid HAVING count(*) <> 2) FROM users u
  expect:
    types: [int, bigint]
    rows:
    - [1, 4]
    - [2, null]
    - [3, 1]
    - [4, 1]
    - [5, 1]
- name: correlated-limit
  sql: SELECT id, (SELECT amount FROM visits v WHERE v.uid = u.uid ORDER BY ts DESC LIMIT 1) FROM users u
  expect:
    types: [int, int]
    rows:
    - [1, 30]
    - [2, 5]
    - [3, null]
    - [4, null]
    - [5, null]
- name: in-as-a-value
  sql: SELECT id, uid IN (SELECT uid FROM visits WHERE uid IS NOT NULL), uid IN (SELECT uid FROM visits WHERE id > 9) FROM users
  expect:
    types: [int, boolean, boolean]
    rows:
    - [1, true, false]
    - [2, true, false]
    - [3, false, false]
    - [4, false, false]
    - [5, false, false]
- name: not-in-correlated
  sql: SELECT id FROM visits v WHERE amount NOT IN (SELECT amount FROM visits w WHERE w.uid = v.uid AND w.id <> v.id)
  expect:
    types: [int]
    rows:
    - [1]
    - [6]
    - [7]
- name: not-in-pair
  sql: SELECT id FROM users WHERE (uid, id) NOT IN (SELECT uid, id FROM visits)
  expect:
    types: [int]
    rows:
    - [2]
    - [3]
    - [5]
- name: in-one-row
  sql: SELECT id FROM visits WHERE amount IN (SELECT max(amount) FROM visits)
  expect:
    types: [int]
    rows:
    - [2]
    - [3]
- name: exists-or
  sql: SELECT id FROM users u WHERE city = 'bali' OR EXISTS (SELECT 1 FROM visits v JOIN users w ON v.uid = w.uid WHERE w.id = u.id)
  expect:
    types: [int]
    rows:
    - [1]
    - [2]
    - [5]
- name: subquery-beside-aggregates
  sql: SELECT uid, sum(amount) / (SELECT sum(amount) FROM visits) FROM visits GROUP BY uid HAVING count(*) >= (SELECT min(id) + 1 FROM users)
  expect:
    types: [int, double]
    rows:
    - [1, 0.8433734939759037]
    - [2, 0.060240963855421686]
- name: subquery-with-no-rows
  sql: SELECT count(*), (SELECT max(id) FROM users), (SELECT id FROM users WHERE id > 9) FROM visits WHERE id > 99
  expect:
    types: [bigint, int, int]
    rows:
    - [0, 5, null]
- name: nested-subqueries
  sql: SELECT id FROM users u WHERE EXISTS (SELECT 1 FROM visits v WHERE v.uid = u.uid AND amount > (SELECT avg(amount) FROM visits))
  expect:
    types: [int]
    rows:
    - [1]
- name: left-lateral
  sql: SELECT u.id, t.* FROM users u LEFT JOIN LATERAL (SELECT amount, amount + u.id AS more FROM visits v WHERE v.uid = u.uid ORDER BY ts LIMIT 2) t
  expect:
    types: [int, int, int]
    rows:
    - [1, 10, 11]
    - [1, 30, 31]
    - [2, null, null]
    - [2, 5, 7]
    - [3, null, null]
    - [4, null, null]
    - [5, null, null]
- name: lateral-without-from
  sql: SELECT id, twice, n FROM users, LATERAL (SELECT id * 2 AS twice), LATERAL explode(sequence(1, uid)) AS t(n)
  expect:
    types: [int, int, int]
    rows:
    - [1, 2, 1]
    - [2, 4, 1]
    - [2, 4, 2]
    - [3, 6, 1]
    - [3, 6, 2]
    - [3, 6, 3]
    - [5, 10, 1]
    - [5, 10, 2]
    - [5, 10, 3]
    - [5, 10, 4]
    - [5, 10, 5]
- name: recursive-join
  sql: WITH RECURSIVE up AS (SELECT id, 0 AS depth FROM users WHERE id = 5 UNION ALL SELECT u.id, depth + 1 FROM up JOIN users u ON u.id = up.id div 2) SELECT * FROM up
  expect:
    types: [int, int]
    rows:
    - [1, 2]
    - [2, 1]
    - [5, 0]
- name: recursion-limit
  sql: WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT count(*) FROM r
  expect:
    error: RECURSION_LEVEL_LIMIT_EXCEEDED
- name: set-precedence
  sql: SELECT uid FROM visits EXCEPT SELECT 1 UNION SELECT 9 INTERSECT SELECT 9.0
  expect:
    types: ['decimal(11,1)']
    rows:
    - ['2.0']
    - ['4.0']
    - ['9.0']
    - [null]
- name: descending-range
  sql: SELECT id, count(*) OVER (ORDER BY amount DESC RANGE BETWEEN 5 PRECEDING AND 3 FOLLOWING), sum(id) OVER (ORDER BY amount NULLS LAST RANGE BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING) FROM visits
  expect:
    types: [int, bigint, bigint]
    rows:
    - [1, 2, 9]
    - [2, 2, 4]
    - [3, 2, 4]
    - [4, 1, 4]
    - [5, 3, 16]
    - [6, 3, 10]
    - [7, 2, 21]
- name: empty-frames
  sql: SELECT id, count(*) OVER w, max(amount) OVER w, nth_value(amount, 2) IGNORE NULLS OVER w FROM visits WINDOW w AS (ORDER BY id ROWS BETWEEN 2 FOLLOWING AND 4 FOLLOWING)
  expect:
    types: [int, bigint, int, int]
    rows:
    - [1, 3, 30, 5]
    - [2, 3, 7, 7]
    - [3, 3, 7, 7]
    - [4, 2, 7, 1]
    - [5, 1, 1, null]
    - [6, 0, null, null]
    - [7, 0, null, null]
- name: running-collections
  sql: SELECT id, collect_list(amount) OVER w, first(amount) OVER w, last(amount) OVER w, median(amount) OVER (PARTITION BY uid) FROM visits WINDOW w AS (PARTITION BY uid ORDER BY id ROWS UNBOUNDED PRECEDING)
  expect:
    types: [int, array<int>, int, int, double]
    rows:
    - [1, [10], 10, 10, 30.0]
    - [2, [10, 30], 10, 30, 30.0]
    - [3, [10, 30, 30], 10, 30, 30.0]
    - [4, [], null, null, 5.0]
    - [5, [5], null, 5, 5.0]
    - [6, [7], 7, 7, 7.0]
    - [7, [1], 1, 1, 1.0]
- name: over-groups
  sql: SELECT uid, sum(sum(amount)) OVER (ORDER BY uid), lead(count(*), 2, uid) OVER (ORDER BY uid), ntile(9) OVER (ORDER BY uid) FROM visits GROUP BY uid
  expect:
    types: [int, bigint, bigint, int]
    rows:
    - [null, 1, 2, 1]
    - [1, 71, 1, 2]
    - [2, 76, 2, 3]
    - [4, 83, 4, 4]
- name: over-names
  sql: SELECT lag(amount) OVER (ORDER BY id), sum(id) OVER (PARTITION BY uid), rank() OVER (ORDER BY id DESC) FROM visits
  check: [names]
  expect:
    names: ['lag(amount, 1, NULL) OVER (ORDER BY id ASC NULLS FIRST ROWS BETWEEN -1 FOLLOWING AND -1 FOLLOWING)', sum(id) OVER (PARTITION BY uid ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING), RANK() OVER (ORDER BY id DESC NULLS LAST ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)]
    types: [int, bigint, int]
    rows:
    - [null, 6, 7]
    - [null, 9, 3]
    - [5, 6, 2]
    - [7, 7, 1]
    - [10, 6, 6]
    - [30, 6, 5]
    - [30, 9, 4]
- name: mixed-grouping-sets
  sql: SELECT uid, amount, id % 2, grouping_id(), count(DISTINCT ts) FROM visits GROUP BY uid, ROLLUP(amount, id % 2) HAVING grouping(amount) = 1 OR uid = 2
  expect:
    types: [int, int, int, bigint, bigint]
    rows:
    - [null, null, null, 3, 1]
    - [1, null, null, 3, 3]
    - [2, null, 0, 0, 1]
    - [2, null, null, 1, 1]
    - [2, null, null, 3, 2]
    - [2, 5, null, 1, 1]
    - [2, 5, 1, 0, 1]
    - [4, null, null, 3, 1]
- name: with-cube
  sql: SELECT uid, amount > 6, sum(uid) FROM visits GROUP BY uid, amount > 6 WITH CUBE
  expect:
    types: [int, boolean, bigint]
    rows:
    - [null, false, null]
    - [null, false, 2]
    - [null, null, null]
    - [null, null, 2]
    - [null, null, 11]
    - [null, true, 7]
    - [1, null, 3]
    - [1, true, 3]
    - [2, false, 2]
    - [2, null, 2]
    - [2, null, 4]
    - [4, null, 4]
    - [4, true, 4]
- name: pivot-of-several
  sql: SELECT * FROM (SELECT uid, amount, id FROM visits) PIVOT (count(*) AS n, max(id) + 1 AS top FOR amount IN (30, 5 AS five))
  check: [names]
  expect:
    names: [uid, 30_n, 30_top, five_n, five_top]
    types: [int, bigint, int, bigint, int]
    rows:
    - [null, null, null, null, null]
    - [1, 2, 4, null, null]
    - [2, null, null, 1, 6]
    - [4, null, null, null, null]
- name: regressions
  sql: SELECT regr_slope(amount, id), regr_intercept(amount, id), regr_r2(amount, id), regr_count(amount, id), regr_sxx(amount, id), regr_avgy(amount, uid) FROM visits
  check: [approx]
  expect:
    types: [double, double, double, bigint, double, double]
    rows:
    - [-3.5, 27.8333333333, 0.414835718605, 6, 28.0, 16.4]
- name: percentiles-of-many
  sql: SELECT percentile(id % 1000, array(0, 0.333, 1)), percentile_disc(0.4) WITHIN GROUP (ORDER BY id DESC), mode(id div 7 % 3), approx_count_distinct(id % 300), approx_count_distinct(id) FROM range(50000)
  expect:
    types: [array<double>, double, bigint, bigint, bigint]
    rows:
    - [[0.0, 332.6670000000013, 999.0], 30000.0, 0, 296, 50113]
- name: distinct-listagg
  sql: SELECT listagg(DISTINCT city, '-') WITHIN GROUP (ORDER BY city DESC) FROM users
  expect:
    types: [string]
    rows:
    - [pecs-bali]
- name: lambda-over-groups
  sql: SELECT uid, transform(sort_array(collect_list(amount)), a -> a / sum(amount)) FROM visits GROUP BY uid
  expect:
    types: [int, array<double>]
    rows:
    - [null, [1.0]]
    - [1, [0.14285714285714285, 0.42857142857142855, 0.42857142857142855]]
    - [2, [1.0]]
    - [4, [1.0]]
- name: lambda-as-a-key
  sql: SELECT filter(array(id, uid), n -> n > 2), count(*) FROM visits GROUP BY filter(array(id, uid), n -> n > 2)
  expect:
    types: [array<int>, bigint]
    rows:
    - [[3], 1]
    - [[4], 1]
    - [[5], 1]
    - [[6, 4], 1]
    - [[7], 1]
    - [[], 2]
- name: fold-into-a-struct
  sql: SELECT id, aggregate(sequence(1, id), named_struct('n', 0, 's', ''), (a, x) -> named_struct('n', a.n + x, 's', a.s || name), a -> a.s || a.n) FROM users
  expect:
    types: [int, string]
    rows:
    - [1, ana1]
    - [2, BobBob3]
    - [3, caicaicai6]
    - [4, deedeedeedee10]
    - [5, évaévaévaévaéva15]
- name: variant-paths
  sql: 'SELECT v:a[1]::int, v:b.c::string, to_json(v:[''b'']), is_variant_null(v:n), CAST(v:a AS ARRAY<STRING>), variant_get(v, ''$.b'', ''STRUCT<c: DATE, d: INT>'') FROM (SELECT parse_json(''{"b":{"c":"2024-01-02"},"a":[1.50,2],"n":null}'') AS v)'
  expect:
    types: [int, string, string, boolean, array<string>, 'struct<c:date,d:int>']
    rows:
    - [2, '2024-01-02', '{"c":"2024-01-02"}', true, ['1.5', '2'], {c: '2024-01-02', d: null}]
- name: variant-explode
  sql: SELECT pos, key, to_json(value) FROM variant_explode(parse_json('{"b":[1],"a":"x"}'))
  expect:
    types: [int, string, string]
    rows:
    - [0, a, '"x"']
    - [1, b, '[1]']
- name: variant-of-values
  sql: SELECT to_json(to_variant_object(named_struct('t', ts, 'm', map('k', array(amount, 1.5))))), CAST(CAST(id AS VARIANT) AS STRING) FROM visits
  expect:
    types: [string, string]
    rows:
    - ['{"m":{"k":[1,1.5]},"t":"2024-05-01 10:06:00+00:00"}', '7']
    - ['{"m":{"k":[10,1.5]},"t":"2024-05-01 10:00:00+00:00"}', '1']
    - ['{"m":{"k":[30,1.5]},"t":"2024-05-01 10:02:00+00:00"}', '2']
    - ['{"m":{"k":[30,1.5]},"t":"2024-05-01 10:09:00+00:00"}', '3']
    - ['{"m":{"k":[5,1.5]},"t":"2024-05-01 10:04:00+00:00"}', '5']
    - ['{"m":{"k":[7,1.5]},"t":"2024-05-01 10:05:00+00:00"}', '6']
    - ['{"m":{"k":[null,1.5]},"t":"2024-05-01 10:01:00+00:00"}', '4']
- name: variant-bad-cast
  sql: SELECT variant_get(parse_json('"x"'), '$', 'int')
  expect:
    error: INVALID_VARIANT_CAST
- name: time-sequences
  sql: SELECT sequence(ts, ts + INTERVAL 1 HOUR, INTERVAL 25 MINUTES), sequence(date(ts), date(ts) - 2) FROM visits WHERE id = 1
  expect:
    types: [array<timestamp>, array<date>]
    rows:
    - [['2024-05-01 10:00:00', '2024-05-01 10:25:00', '2024-05-01 10:50:00'], ['2024-05-01', '2024-04-30', '2024-04-29']]
- name: number-patterns
  sql: SELECT to_number('$1,234.5-', '$9,999.99S'), to_number('<12>', '999PR'), try_to_number('12', '000'), to_char(0.5, '99.99'), to_char(-4.5, 'S999.9'), to_char(12345, '999'), to_char(7, '000MI')
  expect:
    types: ['decimal(6,2)', 'decimal(3,0)', 'decimal(3,0)', string, string, string, string]
    rows:
    - ['-1234.50', '-12', null, ' 0.50', '  -4.5', '###', '007 ']
- name: seeded-random
  sql: SELECT rand(7), round(randn(3), 9), uniform(1, 9, 4), randstr(5, 1) FROM range(0, 4, 1, 1)
  expect:
    types: [double, double, int, string]
    rows:
    - [0.28188121484885875, -1.185493078, 8, fYxVf]
    - [0.45998819035056326, 0.830116712, 1, Arnv7]
    - [0.6631414615273216, 0.059972816, 4, VT2XL]
    - [0.7690971666031955, 0.115239773, 2, iSIv0]
- name: aes
  sql: SELECT hex(aes_encrypt(name, '0123456789abcdef', 'ECB')), string(aes_decrypt(aes_encrypt(name, '0123456789abcdef'), '0123456789abcdef')), try_aes_decrypt(name, '0123456789abcdef', 'CBC') FROM users
  expect:
    types: [string, string, binary]
    rows:
    - [D5BEBB6563AE30F51B284C14750F0F8A, dee, null]
    - [D70BD9FA50075ECF435DBE83C02CC9DB, ana, null]
    - [DB42F7A1AF6DCD68E3519833B785ED1C, cai, null]
    - [E2C648A6593C27A16083E7B3542AA199, Bob, null]
    - [F230FED5F95183E9C458B32D7C8D5153, éva, null]
- name: urls
  sql: SELECT parse_url(u, 'USERINFO'), parse_url(u, 'HOST'), parse_url(u, 'FILE'), parse_url(u, 'AUTHORITY'), parse_url(u, 'PROTOCOL') FROM VALUES ('ftp://me:pw@[::1]:21/a?b'), ('http://under_score.org'), ('mailto:a@b.c'), ('/just/path?x#y'), ('') AS t(u)
  expect:
    types: [string, string, string, string, string]
    rows:
    - ['me:pw', '[::1]', '/a?b', 'me:pw@[::1]:21', ftp]
    - [null, null, '', under_score.org, http]
    - [null, null, '', null, null]
    - [null, null, '/just/path?x', null, null]
    - [null, null, null, null, mailto]
- name: from-xml
  sql: 'SELECT from_xml(x, ''_k INT, a DOUBLE, b ARRAY<STRING>, c STRUCT<_u: STRING, _VALUE: INT>, d DATE'') FROM VALUES (''<r k="1"><a> 1.5 </a><b>x</b><b/><c u="m">4</c><d>2024-02-29</d></r>''), (''<r/>''), (''<r><b>&lt;</b></r>''), (NULL) AS t(x)'
  expect:
    types: ['struct<_k:int,a:double,b:array<string>,c:struct<_u:string,_VALUE:int>,d:date>']
    rows:
    - [null]
    - [{_k: 1, a: 1.5, b: [x, ''], c: {_u: m, _VALUE: 4}, d: '2024-02-29'}]
    - [{_k: null, a: null, b: [<], c: null, d: null}]
    - [{_k: null, a: null, b: null, c: null, d: null}]
- name: to-xml
  sql: SELECT to_xml(named_struct('_k', id, 'n', name || '<', 'c', city, 'l', array(1, 2), 'm', map('p', 0.5), 't', TIMESTAMP'2024-05-01 10:00:00Z')) FROM users
  expect:
    types: [string]
    rows:
    - ["<ROW k=\"1\">\n    <n>ana&lt;</n>\n    <c>pecs</c>\n    <l>1</l>\n    <l>2</l>\n    <m>\n        <p>0.5</p>\n    </m>\n    <t>2024-05-01T10:00:00.000Z</t>\n</ROW>"]
    - ["<ROW k=\"2\">\n    <n>Bob&lt;</n>\n    <c>bali</c>\n    <l>1</l>\n    <l>2</l>\n    <m>\n        <p>0.5</p>\n    </m>\n    <t>2024-05-01T10:00:00.000Z</t>\n</ROW>"]
    - ["<ROW k=\"3\">\n    <n>cai&lt;</n>\n    <l>1</l>\n    <l>2</l>\n    <m>\n        <p>0.5</p>\n    </m>\n    <t>2024-05-01T10:00:00.000Z</t>\n</ROW>"]
    - ["<ROW k=\"4\">\n    <n>dee&lt;</n>\n    <c>pecs</c>\n    <l>1</l>\n    <l>2</l>\n    <m>\n        <p>0.5</p>\n    </m>\n    <t>2024-05-01T10:00:00.000Z</t>\n</ROW>"]
    - ["<ROW k=\"5\">\n    <n>éva&lt;</n>\n    <c>bali</c>\n    <l>1</l>\n    <l>2</l>\n    <m>\n        <p>0.5</p>\n    </m>\n    <t>2024-05-01T10:00:00.000Z</t>\n</ROW>"]
- name: schema-of-xml
  sql: SELECT schema_of_xml('<r k="1"><a>1</a><a>2.5</a><b u="x">true</b><c/><d>2024-02-29</d></r>')
  expect:
    types: [string]
    rows:
    - ['STRUCT<_k: BIGINT, a: ARRAY<DOUBLE>, b: STRUCT<_VALUE: BOOLEAN, _u: STRING>, c: STRING, d: DATE>']
- name: xpath
  sql: SELECT xpath(x, 'a/b/text()'), xpath(x, 'a/b'), xpath(x, '//@k'), xpath_int(x, 'sum(a/b)'), xpath_string(x, 'a/b[2]'), xpath_boolean(x, 'a/c'), xpath_double(x, 'a/c') FROM VALUES ('<a><b k="v">1</b><b>2.5</b></a>'), ('<a><c>x</c></a>'), (''), (NULL) AS t(x)
  expect:
    types: [array<string>, array<string>, array<string>, int, string, boolean, double]
    rows:
    - [['1', '2.5'], [null, null], [v], 3, '2.5', false, .nan]
    - [[], [], [], 0, '', true, .nan]
    - [null, null, null, null, null, null, null]
    - [null, null, null, null, null, null, null]
- name: a-null-operand-spares-the-other
  sql: SELECT uid + 10 / (id - 4), (10 % (id - 4)) div uid FROM users
  expect:
    types: [double, bigint]
    rows:
    - [-2.3333333333333335, 1]
    - [-3.0, 0]
    - [-7.0, 0]
    - [15.0, 0]
    - [null, null]
- name: scaled-calendar-interval
  sql: SELECT string(make_interval(0, 5, 0, 3, 1) * id), string(make_interval(0, 5, 0, 3, 1) / id) FROM users
  expect:
    types: [string, string]
    rows:
    - [1 years 3 months 9 days 3 hours, 1 months 1 days 20 minutes]
    - [1 years 8 months 12 days 4 hours, 1 months 18 hours 15 minutes]
    - [10 months 6 days 2 hours, 2 months 1 days 12 hours 30 minutes]
    - [2 years 1 months 15 days 5 hours, 1 months 14 hours 36 minutes]
    - [5 months 3 days 1 hours, 5 months 3 days 1 hours]
- name: format-width-in-utf16
  sql: SELECT format_string('%4s|', '😀'), to_json(array(TIMESTAMP'1600-03-01 00:00:00Z'), map('timeZone', 'Europe/Budapest'))
  expect:
    types: [string, string]
    rows:
    - ['  😀|', '["1600-03-01T01:16:20.000+01:16:20"]']

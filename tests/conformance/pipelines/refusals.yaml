about: Each kind of mistake in a graph has its own error class.
sources:
  events: id INT
runs:
- note: Nothing is defined.
  args: [dry-run]
  definitions:
    graph.sql: "\n"
    graph.py: |+
      from pyspark import pipelines as dp
      from pyspark.sql import SparkSession
      spark = SparkSession.active()

  inputs:
    events/1.json:
    - '{"id":1}'
  expect:
    error: RUN_EMPTY_PIPELINE
    tables: {}
- note: A syntax error.
  args: [dry-run]
  definitions:
    graph.sql: "CREATE MATERIALIZED VIEW a AS SELECT FROM WHERE (;\n"
    graph.py: |+
      from pyspark import pipelines as dp
      from pyspark.sql import SparkSession
      spark = SparkSession.active()

  expect:
    error: PARSE_SYNTAX_ERROR
    tables: {}
- note: A materialized view of a stream.
  args: [dry-run]
  definitions:
    graph.sql: "CREATE MATERIALIZED VIEW a AS SELECT * FROM STREAM events;\n"
    graph.py: |+
      from pyspark import pipelines as dp
      from pyspark.sql import SparkSession
      spark = SparkSession.active()

  expect:
    error: INVALID_FLOW_QUERY_TYPE.STREAMING_RELATION_FOR_MATERIALIZED_VIEW
    tables: {}
- note: A table with no flow.
  args: [dry-run]
  definitions:
    graph.sql: "CREATE STREAMING TABLE a;\n"
    graph.py: |+
      from pyspark import pipelines as dp
      from pyspark.sql import SparkSession
      spark = SparkSession.active()

  expect:
    error: PIPELINE_DATASET_WITHOUT_FLOW
    tables: {}
- note: Two flows with one name.
  args: [dry-run]
  definitions:
    graph.sql: |
      CREATE STREAMING TABLE a;
      CREATE FLOW f AS INSERT INTO a BY NAME SELECT * FROM STREAM events;
      CREATE FLOW f AS INSERT INTO a BY NAME SELECT * FROM STREAM events;
    graph.py: |+
      from pyspark import pipelines as dp
      from pyspark.sql import SparkSession
      spark = SparkSession.active()

  expect:
    error: PIPELINE_DUPLICATE_IDENTIFIERS.FLOW
    tables: {}
- note: A missing column.
  args: [dry-run]
  definitions:
    graph.sql: "CREATE MATERIALIZED VIEW a AS SELECT nothing FROM events;\n"
    graph.py: |+
      from pyspark import pipelines as dp
      from pyspark.sql import SparkSession
      spark = SparkSession.active()

  expect:
    error: AnalysisException
    tables: {}
- note: A column that is not declared.
  args: [dry-run]
  definitions:
    graph.sql: "CREATE STREAMING TABLE a (other INT) AS SELECT * FROM STREAM events;\n"
    graph.py: |+
      from pyspark import pipelines as dp
      from pyspark.sql import SparkSession
      spark = SparkSession.active()

  expect:
    error: USER_SPECIFIED_AND_INFERRED_SCHEMA_NOT_COMPATIBLE
    tables: {}
- note: Flows that disagree on a type.
  args: [dry-run]
  definitions:
    graph.sql: |
      CREATE STREAMING TABLE a AS SELECT * FROM STREAM events;
      CREATE FLOW f AS INSERT INTO a BY NAME SELECT array(id) AS id FROM STREAM events;
    graph.py: |+
      from pyspark import pipelines as dp
      from pyspark.sql import SparkSession
      spark = SparkSession.active()

  expect:
    error: UNABLE_TO_INFER_PIPELINE_TABLE_SCHEMA
    tables: {}
- note: A stored view of a stream.
  args: [dry-run]
  definitions:
    graph.sql: "CREATE VIEW a AS SELECT * FROM STREAM events;\n"
    graph.py: |+
      from pyspark import pipelines as dp
      from pyspark.sql import SparkSession
      spark = SparkSession.active()

  expect:
    error: INVALID_FLOW_QUERY_TYPE.STREAMING_RELATION_FOR_PERSISTED_VIEW
    tables: {}
- note: A flow with a name in two parts.
  args: [dry-run]
  definitions:
    graph.sql: |
      CREATE STREAMING TABLE a;
      CREATE FLOW x.f AS INSERT INTO a BY NAME SELECT * FROM STREAM events;
    graph.py: |+
      from pyspark import pipelines as dp
      from pyspark.sql import SparkSession
      spark = SparkSession.active()

  expect:
    error: MULTIPART_FLOW_NAME_NOT_SUPPORTED
    tables: {}
- note: A streaming view that is read as a batch.
  args: [dry-run]
  definitions:
    graph.sql: |
      CREATE TEMPORARY VIEW v AS SELECT * FROM STREAM events;
      CREATE MATERIALIZED VIEW a AS SELECT * FROM v;
    graph.py: |+
      from pyspark import pipelines as dp
      from pyspark.sql import SparkSession
      spark = SparkSession.active()

  expect:
    error: AnalysisException
    tables: {}
- note: A batch view that is read as a stream.
  args: [dry-run]
  definitions:
    graph.sql: |
      CREATE TEMPORARY VIEW v AS SELECT * FROM events;
      CREATE STREAMING TABLE a AS SELECT * FROM STREAM v;
    graph.py: |+
      from pyspark import pipelines as dp
      from pyspark.sql import SparkSession
      spark = SparkSession.active()

  expect:
    error: AnalysisException
    tables: {}
- note: A command in a Python file.
  args: [dry-run]
  definitions:
    graph.sql: "CREATE MATERIALIZED VIEW a AS SELECT 1 AS id;\n"
    graph.py: |
      from pyspark import pipelines as dp
      from pyspark.sql import SparkSession
      spark = SparkSession.active()
      spark.sql("DROP TABLE events")
  expect:
    error: UNSUPPORTED_PIPELINE_SPARK_SQL_COMMAND
    tables: {}
- note: A flow that fails leaves its table empty, and the others whole.
  args: [run]
  definitions:
    graph.sql: |
      CREATE STREAMING TABLE a (id INT) AS SELECT * FROM STREAM events;
      CREATE VIEW v AS SELECT id + 1 AS next FROM a;
      CREATE MATERIALIZED VIEW m AS SELECT id % 0 AS nothing FROM a;
    graph.py: |+
      from pyspark import pipelines as dp
      from pyspark.sql import SparkSession
      spark = SparkSession.active()

  expect:
    error: REMAINDER_BY_ZERO
    tables:
      db.a:
        names: [id]
        types: [int]
        rows:
        - [1]
      db.m:
        names: [nothing]
        types: [int]
        rows: []
      db.v:
        names: [next]
        types: [int]
        rows:
        - [2]

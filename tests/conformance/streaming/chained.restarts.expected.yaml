# Written by streaming.py --record. Do not edit.
ad_join_then_window:
  schema: struct<impressionAdId:int,impressions_window:struct<start:timestamp,end:timestamp>,totalImpressionSeconds:bigint>
  steps:
  - watermark: '2024-03-01T10:01:00.000Z'
    state: 8
    dropped: 0
    rows: []
  - watermark: '2024-03-01T10:05:00.000Z'
    state: 7
    dropped: 0
    rows: []
  - watermark: '2024-03-01T10:05:00.000Z'
    state: 8
    dropped: 0
    rows: []
  - watermark: '2024-03-01T10:05:00.000Z'
    state: 9
    dropped: 0
    rows: []
  - watermark: '2024-03-01T10:05:00.000Z'
    state: 10
    dropped: 0
    rows: []
join_of_two_window_aggregates:
  schema: struct<window:struct<start:timestamp,end:timestamp>,orders:bigint,refunds:bigint>
  steps:
  - watermark: '2024-03-01T10:00:03.000Z'
    state: 4
    dropped: 0
    rows: []
  - watermark: '2024-03-01T10:00:03.000Z'
    state: 5
    dropped: 0
    rows: []
  - watermark: '2024-03-01T10:00:03.000Z'
    state: 6
    dropped: 0
    rows: []
  - watermark: '2024-03-01T10:01:00.000Z'
    state: 2
    dropped: 0
    rows:
    - [['2024-03-01 10:00:00', '2024-03-01 10:00:10'], 2, 2]
    - [['2024-03-01 10:00:10', '2024-03-01 10:00:20'], 1, 2]
    - [['2024-03-01 10:00:40', '2024-03-01 10:00:50'], 1, null]
union_then_window:
  schema: struct<start:timestamp,total:bigint>
  steps:
  - watermark: '1970-01-01T00:00:00.000Z'
    state: 2
    dropped: 0
    rows: []
  - watermark: '1970-01-01T00:00:00.000Z'
    state: 3
    dropped: 0
    rows: []
  - watermark: '1970-01-01T00:00:00.000Z'
    state: 4
    dropped: 0
    rows: []
  - watermark: '1970-01-01T00:00:00.000Z'
    state: 5
    dropped: 0
    rows: []

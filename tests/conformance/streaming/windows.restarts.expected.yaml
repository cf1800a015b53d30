# Written by streaming.py --record. Do not edit.
tumbling_update_counts_dropped_groups:
  schema: struct<k:string,start:timestamp,n:bigint>
  steps:
  - watermark: '2024-03-01T10:00:01.000Z'
    state: 2
    dropped: 0
    rows:
    - [a, '2024-03-01T10:00:00.000Z', 2]
    - [b, '2024-03-01T10:00:10.000Z', 1]
  - watermark: '2024-03-01T10:00:15.000Z'
    state: 2
    dropped: 0
    rows:
    - [a, '2024-03-01T10:00:00.000Z', 3]
    - [c, '2024-03-01T10:00:20.000Z', 1]
  - watermark: '2024-03-01T10:00:15.000Z'
    state: 2
    dropped: 2
    rows:
    - [b, '2024-03-01T10:00:10.000Z', 2]
local_day_needs_negative_offset:
  schema: struct<window:struct<start:timestamp,end:timestamp>,local_start:string,total:bigint>
  steps:
  - watermark: '2024-03-01T15:59:59.000Z'
    state: 1
    dropped: 0
    rows:
    - [['2024-03-01T00:00:00.000+07:00', '2024-03-02T00:00:00.000+07:00'], '2024-03-01 00:00:00', 7]
  - watermark: '2024-03-01T17:00:00.000Z'
    state: 1
    dropped: 0
    rows:
    - [['2024-03-02T00:00:00.000+07:00', '2024-03-03T00:00:00.000+07:00'], '2024-03-02 00:00:00', 24]
  - watermark: '2024-03-01T17:00:00.000Z'
    state: 1
    dropped: 1
    rows: []

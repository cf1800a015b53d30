# Written by streaming.py --record. Do not edit.
ad_clicks_within_three_minutes:
  schema: struct<userId:int,impressionAdId:int,clickTimestamp:timestamp,impressionSeconds:int>
  steps:
  - watermark: '2024-03-01T09:58:00.000Z'
    state: 5
    dropped: 0
    rows:
    - [1, 7, '2024-03-01 10:00:00', 12]
  - watermark: '2024-03-01T09:58:00.000Z'
    state: 8
    dropped: 0
    rows:
    - [1, 7, '2024-03-01 10:03:00', 12]
  - watermark: '2024-03-01T09:58:00.000Z'
    state: 10
    dropped: 0
    rows:
    - [3, 9, '2024-03-01 10:02:00', 30]
  - watermark: '2024-03-01T09:58:00.000Z'
    state: 11
    dropped: 0
    rows: []
  - watermark: '2024-03-01T09:58:00.000Z'
    state: 13
    dropped: 0
    rows:
    - [2, 7, '2024-03-01 10:02:00', 5]
    - [4, 1, '2024-03-01 10:11:00', 1]
left_outer_eviction_edge:
  schema: struct<k:string,lt:timestamp,rk:string,rt:timestamp>
  steps:
  - watermark: '2024-03-01T10:00:10.000Z'
    state: 5
    dropped: 0
    rows:
    - [b, '2024-03-01 10:00:00', b, '2024-03-01 10:00:20']
  - watermark: '2024-03-01T10:00:10.000Z'
    state: 6
    dropped: 0
    rows: []
  - watermark: '2024-03-01T10:00:10.000Z'
    state: 7
    dropped: 0
    rows: []
  - watermark: '2024-03-01T10:00:10.000Z'
    state: 8
    dropped: 0
    rows: []
  - watermark: '2024-03-01T10:00:10.000Z'
    state: 9
    dropped: 0
    rows: []
right_outer_different_delays:
  schema: struct<k:string,lt:timestamp,rk:string,rt:timestamp>
  steps:
  - watermark: '2024-03-01T10:00:00.000Z'
    state: 5
    dropped: 0
    rows: []
  - watermark: '2024-03-01T10:00:00.000Z'
    state: 7
    dropped: 1
    rows:
    - [a, '2024-03-01 10:00:01', a, '2024-03-01 10:00:10']
  - watermark: '2024-03-01T10:00:00.000Z'
    state: 8
    dropped: 0
    rows: []
  - watermark: '2024-03-01T10:00:00.000Z'
    state: 9
    dropped: 0
    rows: []
full_outer_time_range:
  schema: struct<k:string,lt:timestamp,rk:string,rt:timestamp>
  steps:
  - watermark: '2024-03-01T09:59:56.000Z'
    state: 6
    dropped: 0
    rows:
    - [a, '2024-03-01 10:00:00', a, '2024-03-01 10:00:05']
    - [a, '2024-03-01 10:00:00', a, '2024-03-01 10:00:06']
  - watermark: '2024-03-01T09:59:56.000Z'
    state: 7
    dropped: 0
    rows: []
  - watermark: '2024-03-01T09:59:56.000Z'
    state: 10
    dropped: 0
    rows:
    - [b, '2024-03-01 10:00:00', b, '2024-03-01 10:00:10']
  - watermark: '2024-03-01T09:59:56.000Z'
    state: 12
    dropped: 0
    rows:
    - [y, '2024-03-01 10:00:51', y, '2024-03-01 10:01:00']
left_outer_on_equal_windows:
  schema: struct<k:string,w:struct<start:timestamp,end:timestamp>,ls:int,rs:int>
  steps:
  - watermark: '2024-03-01T10:00:05.000Z'
    state: 6
    dropped: 0
    rows:
    - [a, ['2024-03-01 10:00:00', '2024-03-01 10:00:10'], 1, 9]
  - watermark: '2024-03-01T10:00:05.000Z'
    state: 7
    dropped: 0
    rows:
    - [c, ['2024-03-01 10:00:00', '2024-03-01 10:00:10'], 3, 0]
  - watermark: '2024-03-01T10:00:05.000Z'
    state: 8
    dropped: 0
    rows: []
  - watermark: '2024-03-01T10:00:05.000Z'
    state: 9
    dropped: 0
    rows:
    - [b, ['2024-03-01 10:00:00', '2024-03-01 10:00:10'], 2, 5]
idle_side_holds_back_outer_rows:
  schema: struct<k:string,lt:timestamp,rk:string,rt:timestamp>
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
    state: 5
    dropped: 0
    rows:
    - [a, '2024-03-01 10:00:00', a, '2024-03-01 10:00:05']
restart_forgets_each_inputs_progress:
  schema: struct<k:string,lt:timestamp,rk:string,rt:timestamp>
  steps:
  - watermark: '2024-03-01T09:59:55.000Z'
    state: 3
    dropped: 0
    rows: []
  - watermark: '2024-03-01T09:59:55.000Z'
    state: 3
    dropped: 0
    rows: []
  - watermark: '2024-03-01T09:59:55.000Z'
    state: 4
    dropped: 0
    rows: []
  - watermark: '2024-03-01T09:59:55.000Z'
    state: 5
    dropped: 0
    rows: []

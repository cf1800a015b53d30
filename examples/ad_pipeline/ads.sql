-- Bronze: the events as they arrive, out of order and now and then twice.
CREATE OR REFRESH STREAMING TABLE bronze.events (
  CONSTRAINT has_campaign EXPECT (campaign IS NOT NULL) ON VIOLATION DROP ROW
) AS
SELECT * FROM STREAM read_files(
  '${events}',
  format => 'json',
  schema => 'time TIMESTAMP, ad BIGINT, campaign STRING, kind STRING, cost DECIMAL(8, 4)'
);

-- Silver: each event once, and each click beside the impression that led to it.
CREATE TEMPORARY VIEW unique_events AS
SELECT DISTINCT * FROM STREAM(bronze.events) WATERMARK time DELAY OF INTERVAL 30 SECONDS;

CREATE OR REFRESH STREAMING TABLE silver.clicks AS
SELECT click.time, click.campaign, click.cost,
       unix_millis(click.time) - unix_millis(shown.time) AS millis_to_click
FROM STREAM(unique_events) shown JOIN STREAM(unique_events) click
  ON shown.kind = 'impression' AND click.kind = 'click' AND click.ad = shown.ad
 AND click.time BETWEEN shown.time AND shown.time + INTERVAL 1 MINUTE;

-- Gold: one row for each campaign and minute, once that minute is final.
CREATE OR REFRESH STREAMING TABLE gold.campaign_minutes AS
SELECT window.start AS minute, campaign, count(*) AS clicks, sum(cost) AS spend,
       round(avg(millis_to_click) / 1000, 1) AS seconds_to_click
FROM STREAM(silver.clicks) WATERMARK time DELAY OF INTERVAL 30 SECONDS
GROUP BY window(time, '1 minute'), campaign;

name: ads
configuration:
  spark.sql.session.timeZone: UTC
  # The folder that examples/make_ad_events.py writes. Change it with --conf events=FOLDER.
  events: events
libraries:
  - glob:
      include: ads.sql

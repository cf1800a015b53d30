"""Short ways to read and write the test broker's topics through the engine."""


def read_topic(reader, broker, **options):
    return (
        reader.format("kafka")
        .options(**{"kafka.bootstrap.servers": broker.plain}, **options)
        .load()
    )


def numbers(records):
    return records.selectExpr("int(string(value)) AS n")


def start_to_topic(frame, broker, topic, folder, **options):
    writer = frame.writeStream.format("kafka").option("kafka.bootstrap.servers", broker.plain)
    return writer.start(topic=topic, checkpointLocation=str(folder / "checkpoint"), **options)

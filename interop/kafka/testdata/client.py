"""confluent-kafka: an idempotent producer, and a consumer that rebalances cooperatively."""

import signal
import sys

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer


def check(error: KafkaError | None, _: Message) -> None:
    if error:
        raise KafkaException(error)


def produce(address: str, topic: str, codec: str) -> None:
    producer = Producer({"bootstrap.servers": address, "compression.type": codec, "enable.idempotence": True})
    for line in sys.stdin.buffer:
        key, value = line.rstrip(b"\n").split(b":", 1)
        producer.produce(topic, key=key, value=value, on_delivery=check)
    producer.flush()


def consume(address: str, topic: str, group: str) -> None:
    consumer = Consumer({
        "bootstrap.servers": address,
        "group.id": group,
        "partition.assignment.strategy": "cooperative-sticky",
        "auto.offset.reset": "earliest",
        "auto.commit.interval.ms": 100,
        "heartbeat.interval.ms": 200,
    })
    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    consumer.subscribe([topic])
    while not signals:
        if (message := consumer.poll(0.1)) is not None:
            check(message.error(), message)
            sys.stdout.buffer.write(b"%s:%s\n" % (message.key(), message.value()))
            sys.stdout.buffer.flush()
    consumer.close()


{"produce": produce, "consume": consume}[sys.argv[1]](*sys.argv[2:])

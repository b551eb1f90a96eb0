"""Azure's SDK for Python. It carries out the orders of sdk_test.go, and trusts the certificate in its argument."""

import json
import queue
import sys
import threading
from datetime import datetime, timezone

from azure.eventhub import EventData, EventHubConsumerClient, EventHubProducerClient, TransportType
from azure.eventhub.exceptions import EventHubError


def options(order: dict) -> dict:
    chosen = {"eventhub_name": order["hub"], "retry_total": 0}
    if order["endpoint"]:
        transport = TransportType.AmqpOverWebsocket if order["websocket"] else TransportType.Amqp
        chosen.update(custom_endpoint_address="sb://" + order["endpoint"], transport_type=transport, connection_verify=sys.argv[1])
    return chosen


def describe(order: dict) -> dict:
    with EventHubProducerClient.from_connection_string(order["connection"], **options(order)) as producer:
        p = producer.get_partition_properties(order["partition"])
        return {
            "partitions": producer.get_partition_ids(),
            "first": p["beginning_sequence_number"],
            "last": p["last_enqueued_sequence_number"],
            "empty": p["is_empty"],
        }


def send(order: dict) -> dict:
    events = [EventData(body) for body in order["bodies"]]
    for event in events:
        event.content_type = "text/plain"
        event.properties = {"count": -70000, "ok": True, "ratio": 1.5, "text": "héj"}
    route = {"partition_id": order["partition"] or None, "partition_key": order["key"] or None}
    with EventHubProducerClient.from_connection_string(order["connection"], **options(order)) as producer:
        if order["alone"]:
            producer.send_event(events[0], **route)
        else:
            producer.send_batch(events, **route)
    return {}


def show(value: object) -> str:
    if isinstance(value, bytes):  # as this SDK gives every string
        return "string:" + value.decode()
    return {bool: "boolean", int: "integer", float: "float"}[type(value)] + ":" + json.dumps(value)


def received(event: EventData) -> dict:
    return {
        "body": event.body_as_str(),
        "key": (event.partition_key or b"").decode(),
        "properties": " ".join(f"{name.decode()}={show(value)}" for name, value in sorted(event.properties.items())),
        "contentType": event.content_type,
        "sequence": event.sequence_number,
        "offset": event.offset,
        "time": round(event.enqueued_time.timestamp() * 1000),
    }


def receive(order: dict) -> dict:
    start = {
        "earliest": "-1",
        "latest": "@latest",
        "sequence": order["at"],
        "offset": str(order["at"]),
        "time": datetime.fromtimestamp(order["at"] / 1000, timezone.utc),
    }[order["from"]]
    news: queue.Queue = queue.Queue()
    with EventHubConsumerClient.from_connection_string(order["connection"], order["group"], **options(order)) as consumer:
        settings = {
            "on_event": lambda context, event: news.put((received(event), context.last_enqueued_event_properties)),
            "on_error": lambda _, error: news.put((error, None)),
            "partition_id": order["partition"],
            "starting_position": start,
            "starting_position_inclusive": order["inclusive"],
            "owner_level": order["level"] or None,
            "track_last_enqueued_event_properties": True,
        }
        threading.Thread(target=consumer.receive, kwargs=settings, daemon=True).start()
        events = []
        while len(events) < order["count"]:
            event, last = news.get()
            if isinstance(event, Exception):
                raise event
            events.append(event)
        return {"events": events, "last": last["sequence_number"]}


for line in sys.stdin:
    order = json.loads(line)
    try:
        answer = {"describe": describe, "send": send, "receive": receive}[order["do"]](order)
    except EventHubError as error:
        answer = {"error": f"{type(error).__name__} {error}"}
    print(json.dumps(answer), flush=True)

"""Writes an archive with nothing of Weir's in it, and the empty file of an idle window."""

from pathlib import Path

import fastavro

VALUES = ["long", "double", "string", "bytes"]
TYPES = {
    "SequenceNumber": "long",
    "Offset": "string",
    "EnqueuedTimeUtc": "string",
    "SystemProperties": {"type": "map", "values": VALUES},
    "Properties": {"type": "map", "values": [*VALUES, "null"]},
    "Body": ["null", "bytes"],
}
SCHEMA = {
    "type": "record",
    "name": "EventData",
    "namespace": "Microsoft.ServiceBus.Messaging",
    "fields": [{"name": name, "type": kind} for name, kind in TYPES.items()],
}
FILES = {
    "0/2021/03/04/13/00/00": [],
    "0/2021/03/04/13/05/00": [(0, "0", "3/4/2021 1:05:07 PM", {"x-opt-enqueued-time": 1614863107250}, {}, b"second")],
    "1/2021/03/04/13/05/00": [
        (0, "0", "3/4/2021 1:05:06 PM", {"x-opt-partition-key": "truck-7"}, {"count": 3, "share": 0.5, "none": None}, b"first")
    ],
    "2/2021/03/04/13/05/00": [(0, "0", "3/4/2021 1:05:08 PM", {"x-opt-kafka-key": b"van-2"}, {}, b"third")],
}

for name, records in FILES.items():
    path = Path("archive/fleet/gps", name + ".avro")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        fastavro.writer(file, SCHEMA, [dict(zip(TYPES, record)) for record in records], codec="deflate")

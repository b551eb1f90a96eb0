"""Checks an archive against the form of Event Hubs Capture, and prints its bodies in arrival order."""

import json
from datetime import datetime
from pathlib import Path

import fastavro

bodies: dict[int, str] = {}
for partition in Path("archive/default/in").iterdir():
    offset = 0
    for path in sorted(partition.rglob("*.avro")):
        datetime.strptime(str(path.relative_to(partition)), "%Y/%m/%d/%H/%M/%S.avro")
        with path.open("rb") as file:
            reader = fastavro.reader(file)
            assert reader.writer_schema["name"] == "Microsoft.ServiceBus.Messaging.EventData"
            for record in reader:
                assert list(record) == ["SequenceNumber", "Offset", "EnqueuedTimeUtc", "SystemProperties", "Properties", "Body"]
                assert (record["SequenceNumber"], record["Offset"]) == (offset, str(offset))
                datetime.strptime(record["EnqueuedTimeUtc"], "%m/%d/%Y %I:%M:%S %p")
                system = record["SystemProperties"]
                assert system["x-opt-partition-key"] == str(json.loads(record["Body"])["k"])
                bodies[system["weir-seq"]] = record["Body"].decode()
                offset += 1
for seq in sorted(bodies):
    print(bodies[seq])

package archive

// AvroSchema is that of Event Hubs Capture.
const AvroSchema = `{"type": "record", "name": "EventData", "namespace": "Microsoft.ServiceBus.Messaging", "fields": [
	{"name": "SequenceNumber", "type": "long"},
	{"name": "Offset", "type": "string"},
	{"name": "EnqueuedTimeUtc", "type": "string"},
	{"name": "SystemProperties", "type": {"type": "map", "values": ["long", "double", "string", "bytes"]}},
	{"name": "Properties", "type": {"type": "map", "values": ["long", "double", "string", "bytes"]}},
	{"name": "Body", "type": ["null", "bytes"]}]}`

// The system properties. Those of Weir hold what the schema has no exact place for.
const (
	KeyProperty      = "x-opt-partition-key"
	KafkaKeyProperty = "x-opt-kafka-key"     // of an event that came to Event Hubs through its Kafka endpoint
	EnqueuedProperty = "x-opt-enqueued-time" // in milliseconds
	TimeProperty     = "weir-time"           // in nanoseconds, as is the next
	ArrivedProperty  = "weir-arrived"
	SeqProperty      = "weir-seq"
	HeadersProperty  = "weir-headers"
)

// EnqueuedLayout is how Event Hubs Capture writes EnqueuedTimeUtc.
const EnqueuedLayout = "1/2/2006 3:04:05 PM"

package pipelines

import (
	"time"

	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/kafkaclient"
	"github.com/weir/weir/pipelines/internal/settings"
)

// This file declares every key of a Weir file that is not a part's own.

type fileSettings struct {
	Namespace       settings.Word                    `key:"namespace" default:"default" doc:"The name that keeps this file's topics, keys and quota apart from those of other files. Clients choose it by the first label of the host name. If absent, it is the word default."`
	Topics          settings.Named[topicSettings]    `key:"topics" doc:"The topics, by name. One that is written but not declared exists with the defaults."`
	Sources         settings.Named[sourceSettings]   `key:"sources" doc:"The connectors that bring events into topics, by name. Each has these keys, and one more that names its kind."`
	Pipelines       settings.Named[pipelineSettings] `key:"pipelines" doc:"The pipelines, by name. Each reads topics, applies its steps and writes topics. Its late and failed events go to the topics NAME.late and NAME.failed."`
	Sinks           settings.Named[sinkSettings]     `key:"sinks" doc:"The connectors that send a topic's events out of Weir, by name. Each has these keys, and one more that names its kind. Events that it cannot send go to the topic NAME.failed."`
	Queues          settings.Named[queueSettings]    `key:"queues" doc:"The work queues, by name. Each subscribes to a topic, and workers lock and acknowledge its events one by one. Events that run out of attempts go to the topic NAME.failed."`
	Removed         []settings.Word                  `key:"removed" doc:"Former sources, pipelines, sinks and queues, by id. Their state, positions, and late and failed topics are deleted. A part that is only taken out of the file keeps those."`
	Listen          *listenSettings                  `key:"listen" doc:"Where outside clients reach the hub."`
	Access          settings.Named[policySettings]   `key:"access" doc:"The keys that clients sign with, by name. With none, anyone who can connect may do anything."`
	ThroughputUnits int                              `key:"throughput_units" min:"1" max:"1000000" doc:"The namespace's quota. Each unit allows 1 MB or 1,000 events a second in, and 2 MB a second out. If absent, there is no limit."`
	Kafka           *kafkaSettings                   `key:"kafka" doc:"Keeps the topics in this Kafka cluster, or behind this hub's Kafka port, and not in the data folder. Processes that run the same file then share its work."`
	Tests           settings.Named[[]testSettings]   `key:"tests" doc:"What weir test runs, by name. A test is one step or a list of steps. The last step flushes before it compares."`
}

type topicSettings struct {
	Partitions int          `key:"partitions" default:"1" min:"1" max:"1024" doc:"How many ordered logs the topic is split into. It cannot change once the topic exists."`
	Key        flow.Formula `key:"key" doc:"The partition key of an event whose publisher names no key or partition, and of every row that a pipeline writes. Events with no key are spread over the partitions."`
	Hash       string       `key:"hash" default:"kafka" enum:"kafka,eventhubs" doc:"How a key picks its partition: as Kafka's Java client does, or as Azure Event Hubs does."`
	Time       flow.Formula `key:"time" doc:"The event's time. If absent, it is the record's timestamp: what the publisher or the upstream pipeline gave, or else the time of arrival."`
	timeReading
	Lateness      time.Duration  `key:"lateness" default:"5s" doc:"How far behind the newest event another may be and still count. Results wait this much longer. Unless it is stated, no event of a finite source is late."`
	Idle          time.Duration  `key:"idle" default:"30s" enum:"never" doc:"How long the topic may hold a pipeline's clock back by being silent. With never, the pipeline waits for every partition."`
	Retention     *time.Duration `key:"retention" min:"1ms" enum:"forever" doc:"How long events are kept after they arrive, and beyond that until the file's pipelines, sinks and queues have read them. The default is 7d, except for a topic that is or once was compacted, read by a lookup, filled by a postgres source, or a part's late or failed topic: there it is forever."`
	RetentionSize flow.Size      `key:"retention_size" min:"1B" doc:"The size beyond which the oldest events are removed. A source waits for the file's readers, so that they miss none. If absent, there is no limit."`
	Compact       bool           `key:"compact" default:"false" doc:"Keep only the newest event of each key. An empty body deletes its key."`
	MaxSize       flow.Size      `key:"max_size" default:"1MB" min:"1B" max:"32MB" doc:"The size of the largest event, with its key and headers."`
	Replicas      int            `key:"replicas" min:"1" max:"100" doc:"How many brokers hold the topic, if Weir creates it on Kafka. If absent, it is as the kafka section says. It has no effect on a hub."`
}

type kafkaSettings struct {
	kafkaclient.Settings
	Replicas int           `key:"replicas" min:"1" max:"100" doc:"How many brokers hold each topic that Weir creates. With 3 or more, a write needs two of them. If absent, it is 3, or the number of brokers if that is less."`
	Prefix   settings.Word `key:"prefix" doc:"What starts the Kafka name of every topic, group and transactional id, so that several deployments can share a cluster."`
	Session  time.Duration `key:"session" default:"10s" min:"1s" max:"15m" doc:"How long a process may be silent before others take over its work. Apache Kafka refuses less than 6s unless its group.min.session.timeout.ms is lowered."`
}

type timeReading struct {
	TimeFormat settings.Word `key:"time_format" doc:"How to read the value of time: a strftime pattern, or the word spreadsheet for day numbers. Expressions also use it for other texts that fit it. If absent, Weir reads unambiguous dates and times, and Unix timestamps."`
	TimeZone   settings.Word `key:"time_zone" doc:"The time zone for every time in the events that has no zone of its own, such as Europe/Copenhagen. If absent, it is UTC, or in a pipeline that of the topic."`
}

type starting struct {
	Start string `key:"start" default:"earliest" enum:"earliest,latest" doc:"Where to begin the first time: at the oldest event or at the end. Later runs resume."`
}

func (s starting) latest() bool { return s.Start == "latest" }

type sourceSettings struct {
	Kind settings.Choice `ref:"source"`
	To   settings.Word   `key:"to" ref:"topic" required:"true" doc:"The topic to fill."`
	identity
}

type sinkSettings struct {
	Kind settings.Choice `ref:"sink"`
	From settings.Word   `key:"from" ref:"topic" required:"true" doc:"The topic to drain."`
	starting
	identity
}

type pipelineSettings struct {
	From  []settings.Word  `key:"from" ref:"topic" required:"true" doc:"The topics to read, merged in arrival order."`
	Steps []settings.Raw   `key:"steps" ref:"step" doc:"What is done to each event, in order. With none, events pass unchanged."`
	To    []outputSettings `key:"to" required:"true" doc:"The topics to write. A row goes to every entry that accepts it. An entry can be just a topic's name."`
	Time  flow.Formula     `key:"time" doc:"The event's time, in place of the time, time_format and time_zone of the topics read. $arrived gives processing time."`
	timeReading
	Lateness *time.Duration `key:"lateness" doc:"The lateness, in place of that of the topics read."`
	Forget   time.Duration  `key:"forget" min:"1ms" doc:"Drop the state of a group that has been untouched for this long on the clock. If absent, state is kept for ever."`
	starting
	identity
}

type outputSettings struct {
	Topic settings.Word `key:"topic" ref:"topic" shape:"scalar" required:"true" doc:"The topic to write."`
	When  flow.Formula  `key:"when" doc:"Which rows it takes. If absent, it takes all."`
}

type queueSettings struct {
	From     settings.Word `key:"from" ref:"topic" required:"true" doc:"The topic to subscribe to."`
	When     flow.Formula  `key:"when" doc:"Which events the queue takes. If absent, it takes all."`
	Lock     time.Duration `key:"lock" default:"30s" min:"1ms" max:"7d" doc:"How long a worker has an event to itself before it is handed out again."`
	Attempts int           `key:"attempts" default:"5" min:"1" max:"1000000" doc:"How many times an event is handed out before it goes to the failed topic."`
	FIFO     bool          `key:"fifo" default:"false" doc:"Hand out a key's next event only once the one before it is acknowledged or has failed for good."`
	starting
	identity
}

type listenSettings struct {
	HTTP       settings.Word `key:"http" doc:"The host and port of the HTTP API, such as 127.0.0.1:8080."`
	Kafka      settings.Word `key:"kafka" doc:"The host and port for Kafka clients, such as 127.0.0.1:9092."`
	AMQP       settings.Word `key:"amqp" doc:"The host and port for Azure's Event Hubs SDKs and other AMQP 1.0 clients, such as 127.0.0.1:5672."`
	MaxReaders int           `key:"max_readers" default:"5" min:"1" max:"2048" doc:"The most Event Hubs readers that one consumer group may have on one partition, counting those with no owner level."`
	Advertise  settings.Word `key:"advertise" doc:"The host, or host and port, that Kafka clients are told to use, when they reach Weir through a mapped port or a proxy. If absent, it is the address that their connection arrived at."`
	TLS        *tlsSettings  `key:"tls" doc:"Serve TLS in place of plain text."`
	Anonymous  bool          `key:"anonymous" default:"false" doc:"Allow a hub with no access section to listen beyond this machine."`
}

type tlsSettings struct {
	Cert flow.Path `key:"cert" required:"true" doc:"The certificate chain, in PEM."`
	Key  flow.Path `key:"key" required:"true" doc:"The private key, in PEM."`
}

type policySettings struct {
	Key    []settings.Word `key:"key" required:"true" doc:"The secret, best taken from the environment. Give two while one replaces the other."`
	Rights []string        `key:"rights" required:"true" enum:"send,listen,manage" doc:"What the key allows: publishing, reading, and administration."`
	Topics []settings.Word `key:"topics" ref:"topic" doc:"The topics that the rights hold for. If absent, they hold for all."`
}

type testSettings struct {
	Given  settings.Named[[]settings.Raw] `key:"given" ref:"JSON value" doc:"The events to publish, as a list for each topic. Write {$body: TEXT} for a body that is not JSON. The fields $key and $headers set an event's key and headers."`
	Wait   time.Duration                  `key:"wait" doc:"How much time then passes on the test's clock."`
	Expect settings.Named[[]settings.Raw] `key:"expect" ref:"JSON value" doc:"The rows that should then have come, as a list for each topic. An empty list expects none. Keys are compared only if some row has $key, and a header only if some row names it in $headers."`
}

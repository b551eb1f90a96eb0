openapi: 3.1.0
info:
  title: Weir
  version: "1"
  description: >-
    The HTTP door of a Weir hub. Each operation's x-right is needed on its topic, on the topic that its queue
    reads, or else on the whole namespace. The namespace follows from the parameter of that name, the first
    label of the host name, or the key. Any body may be compressed with gzip.
security: [{token: []}, {key: []}, {bearer: []}, {}]
paths:
  /healthz:
    get:
      operationId: getHealth
      summary: Tell whether the hub takes events
      security: []
      responses:
        "200":
          description: It does
        default: {$ref: "#/components/responses/Error"}
  /metrics:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getMetrics
      summary: Give Prometheus the metrics of every namespace that the caller may manage
      x-right: manage
      responses:
        "200":
          description: The metrics
          content: {text/plain: {}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/openapi.yaml:
    get:
      operationId: getOpenAPI
      summary: Give this document
      security: []
      responses:
        "200":
          description: The document
          content: {application/yaml: {}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/status:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getStatus
      summary: Show topics, lag, counts and clocks
      x-right: manage
      responses:
        "200":
          description: As weir status --json prints it
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/graph:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getGraph
      summary: List the parts with the topics that they read and write
      x-right: manage
      responses:
        "200":
          description: The sources, pipelines, sinks and queues
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Link"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/usage:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getUsage
      summary: Read the meters
      x-right: manage
      responses:
        "200":
          description: The meters
          content: {application/json: {schema: {$ref: "#/components/schemas/Usage"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/backup:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getBackup
      summary: Give one moment of the namespace, for weir restore
      x-right: manage
      responses:
        "200":
          description: The backup. One that fails on the way has this status too, so check it with weir restore --check
          content: {application/octet-stream: {}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/verify:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getVerdict
      summary: Read all that the namespace has stored, and name any damage
      x-right: manage
      responses:
        "200":
          description: What was found. The store is whole if there is neither `files` nor `damage`
          content: {application/json: {schema: {$ref: "#/components/schemas/Verdict"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/topics:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: listTopics
      summary: List the topics
      x-right: manage
      responses:
        "200":
          description: The topics
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Topic"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createTopic
      summary: Create a topic
      x-right: manage
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/NewTopic"}}}
      responses:
        "201":
          description: Created
          content: {application/json: {schema: {$ref: "#/components/schemas/NewTopic"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/topics/{topic}:
    parameters:
      - $ref: "#/components/parameters/topic"
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getTopic
      summary: Describe a topic
      x-right: listen
      responses:
        "200":
          description: The topic
          content: {application/json: {schema: {$ref: "#/components/schemas/Topic"}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteTopic
      summary: Delete a topic that no file declares
      x-right: manage
      responses:
        "200":
          description: Done
        default: {$ref: "#/components/responses/Error"}
  /api/v1/topics/{topic}/events:
    parameters:
      - $ref: "#/components/parameters/topic"
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: publish
      summary: Publish one event a line, all or none
      x-right: send
      parameters:
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/toPartition"
        - $ref: "#/components/parameters/asPublisher"
        - $ref: "#/components/parameters/meta"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        content: {application/x-ndjson: {}}
      responses:
        "201":
          description: The events are durable
          content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: consume
      summary: Read events as a stream, as one page, or as server-sent events
      x-right: listen
      parameters:
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/partitions"
        - $ref: "#/components/parameters/follow"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/max"
        - $ref: "#/components/parameters/before"
        - $ref: "#/components/parameters/notices"
        - $ref: "#/components/parameters/LastEventID"
      responses:
        "200":
          description: One record a line. A page has the header Weir-Next, and a stream Weir-Cursor and Weir-Before
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/Record"}}, text/event-stream: {}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/topics/{topic}/search:
    parameters:
      - $ref: "#/components/parameters/topic"
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: search
      summary: Find the first or the newest events that a filter accepts
      x-right: listen
      parameters:
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/partitions"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/newest"
        - $ref: "#/components/parameters/max"
        - $ref: "#/components/parameters/clip"
      responses:
        "200":
          description: The events, in arrival order
          content: {application/json: {schema: {$ref: "#/components/schemas/Found"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/topics/{topic}/chart:
    parameters:
      - $ref: "#/components/parameters/topic"
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getChart
      summary: Chart a number in the newest events, by group over time
      x-right: listen
      parameters:
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/partitions"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/value"
        - $ref: "#/components/parameters/by"
        - $ref: "#/components/parameters/time"
        - $ref: "#/components/parameters/examined"
      responses:
        "200":
          description: A line for each of the largest groups
          content: {application/json: {schema: {$ref: "#/components/schemas/Chart"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/topics/{topic}/rate:
    parameters:
      - $ref: "#/components/parameters/topic"
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getRate
      summary: Count the retained events by their time of arrival
      x-right: listen
      parameters:
        - $ref: "#/components/parameters/span"
      responses:
        "200":
          description: The counts
          content: {application/json: {schema: {$ref: "#/components/schemas/Rate"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/topics/{topic}/revoked:
    parameters:
      - $ref: "#/components/parameters/topic"
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: listRevoked
      summary: List the revoked publishers
      x-right: manage
      responses:
        "200":
          description: Their names
          content: {application/json: {schema: {type: array, items: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/topics/{topic}/revoked/{publisher}:
    parameters:
      - $ref: "#/components/parameters/topic"
      - $ref: "#/components/parameters/publisher"
      - $ref: "#/components/parameters/namespace"
    put:
      operationId: revoke
      summary: Revoke a publisher and end its connections
      x-right: manage
      responses:
        "201":
          description: Revoked
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: resume
      summary: Let a publisher send again
      x-right: manage
      responses:
        "200":
          description: Done
        default: {$ref: "#/components/responses/Error"}
  /api/v1/groups:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: listGroups
      summary: List consumer groups, pipelines and sinks
      x-right: manage
      responses:
        "200":
          description: The groups
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Group"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/groups/{group}:
    parameters:
      - $ref: "#/components/parameters/group"
      - $ref: "#/components/parameters/namespace"
    delete:
      operationId: deleteGroup
      summary: Delete a group that has no members
      x-right: manage
      responses:
        "200":
          description: Done
        default: {$ref: "#/components/responses/Error"}
  /api/v1/topics/{topic}/groups/{group}:
    parameters:
      - $ref: "#/components/parameters/topic"
      - $ref: "#/components/parameters/group"
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getGroup
      summary: Show where a group stands in a topic
      x-right: listen
      responses:
        "200":
          description: The group
          content: {application/json: {schema: {$ref: "#/components/schemas/Group"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/topics/{topic}/groups/{group}/members:
    parameters:
      - $ref: "#/components/parameters/topic"
      - $ref: "#/components/parameters/group"
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: join
      summary: Join a group
      x-right: listen
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Join"}}}
      responses:
        "201":
          description: What the new member owns
          content: {application/json: {schema: {$ref: "#/components/schemas/Assignment"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/topics/{topic}/groups/{group}/members/{member}/heartbeat:
    parameters:
      - $ref: "#/components/parameters/topic"
      - $ref: "#/components/parameters/group"
      - $ref: "#/components/parameters/member"
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: heartbeat
      summary: Stay in a group
      x-right: listen
      responses:
        "200":
          description: What the member owns from now on
          content: {application/json: {schema: {$ref: "#/components/schemas/Assignment"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/topics/{topic}/groups/{group}/members/{member}:
    parameters:
      - $ref: "#/components/parameters/topic"
      - $ref: "#/components/parameters/group"
      - $ref: "#/components/parameters/member"
      - $ref: "#/components/parameters/namespace"
    delete:
      operationId: leave
      summary: Leave a group
      x-right: listen
      responses:
        "200":
          description: Done
        default: {$ref: "#/components/responses/Error"}
  /api/v1/topics/{topic}/groups/{group}/checkpoint:
    parameters:
      - $ref: "#/components/parameters/topic"
      - $ref: "#/components/parameters/group"
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: checkpoint
      summary: Store the next offsets to read
      x-right: listen
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Checkpoint"}}}
      responses:
        "200":
          description: The checkpoint is durable
        default: {$ref: "#/components/responses/Error"}
  /api/v1/topics/{topic}/groups/{group}/reset:
    parameters:
      - $ref: "#/components/parameters/topic"
      - $ref: "#/components/parameters/group"
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: resetGroup
      summary: Move the checkpoints of a group that has no members
      x-right: manage
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Reset"}}}
      responses:
        "200":
          description: Done
        default: {$ref: "#/components/responses/Error"}
  /api/v1/queues:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: listQueues
      summary: List the queues
      x-right: manage
      responses:
        "200":
          description: The queues
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Queue"}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/queues/{queue}:
    parameters:
      - $ref: "#/components/parameters/queue"
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getQueue
      summary: Describe a queue
      x-right: listen
      responses:
        "200":
          description: The queue
          content: {application/json: {schema: {$ref: "#/components/schemas/Queue"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/queues/{queue}/receive:
    parameters:
      - $ref: "#/components/parameters/queue"
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: receive
      summary: Lock events
      x-right: listen
      parameters:
        - $ref: "#/components/parameters/max"
        - $ref: "#/components/parameters/wait"
      responses:
        "200":
          description: The events, of which there may be none
          content: {application/json: {schema: {type: object, properties: {events: {type: array, items: {allOf: [{$ref: "#/components/schemas/Record"}, {$ref: "#/components/schemas/Lock"}]}}}}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/queues/{queue}/ack:
    parameters:
      - $ref: "#/components/parameters/queue"
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: ack
      summary: Settle events for good
      x-right: listen
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Settle"}}}
      responses:
        "200":
          description: All but the lost receipts took effect
          content: {application/json: {schema: {$ref: "#/components/schemas/Settled"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/queues/{queue}/nack:
    parameters:
      - $ref: "#/components/parameters/queue"
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: nack
      summary: Give events back
      x-right: listen
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Settle"}}}
      responses:
        "200":
          description: All but the lost receipts took effect
          content: {application/json: {schema: {$ref: "#/components/schemas/Settled"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/queues/{queue}/renew:
    parameters:
      - $ref: "#/components/parameters/queue"
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: renew
      summary: Start locks afresh
      x-right: listen
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Settle"}}}
      responses:
        "200":
          description: All but the lost receipts took effect
          content: {application/json: {schema: {$ref: "#/components/schemas/Settled"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/flush:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: flush
      summary: Emit all open windows
      x-right: manage
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Flush"}}}
      responses:
        "200":
          description: Done
        default: {$ref: "#/components/responses/Error"}
  /api/v1/pipelines/{pipeline}:
    parameters:
      - $ref: "#/components/parameters/pipeline"
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getPipeline
      summary: Give a pipeline's YAML
      x-right: manage
      responses:
        "200":
          description: The YAML, with variables as they are written
          content: {application/json: {schema: {$ref: "#/components/schemas/Pipeline"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/pipelines/{pipeline}/check:
    parameters:
      - $ref: "#/components/parameters/pipeline"
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: check
      summary: Find the mistakes in other YAML for a pipeline
      x-right: manage
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Revision"}}}
      responses:
        "200":
          description: The findings
          content: {application/json: {schema: {$ref: "#/components/schemas/Checked"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/pipelines/{pipeline}/state:
    parameters:
      - $ref: "#/components/parameters/pipeline"
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getState
      summary: Show open windows and totals
      x-right: manage
      parameters:
        - $ref: "#/components/parameters/groupKey"
      responses:
        "200":
          description: One row a line
          content: {application/x-ndjson: {}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/pipelines/{pipeline}/replay:
    parameters:
      - $ref: "#/components/parameters/pipeline"
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: replay
      summary: Run a pipeline over its history
      x-right: manage
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Replay"}}}
      responses:
        "200":
          description: Records, and lines of notice, progress or difference; the last has counts or error
          content: {application/x-ndjson: {}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/parts/{part}/redrive:
    parameters:
      - $ref: "#/components/parameters/part"
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: redrive
      summary: Feed a pipeline, sink or queue its failed events again
      x-right: manage
      responses:
        "200":
          description: How many
          content: {application/json: {schema: {type: object, properties: {count: {type: integer}}}}}
        default: {$ref: "#/components/responses/Error"}
  /{topic}/messages:
    parameters:
      - $ref: "#/components/parameters/topic"
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: send
      summary: Send as to Event Hubs
      x-right: send
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/BrokerProperties"
      requestBody:
        content: {"*/*": {}, application/vnd.microsoft.servicebus.json: {schema: {type: array, items: {$ref: "#/components/schemas/Message"}}}}
      responses:
        "201":
          description: The events are durable
        default: {$ref: "#/components/responses/Error"}
  /{topic}/partitions/{partition}/messages:
    parameters:
      - $ref: "#/components/parameters/topic"
      - $ref: "#/components/parameters/partition"
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: sendToPartition
      summary: Send to one partition
      x-right: send
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/BrokerProperties"
      requestBody:
        content: {"*/*": {}, application/vnd.microsoft.servicebus.json: {schema: {type: array, items: {$ref: "#/components/schemas/Message"}}}}
      responses:
        "201":
          description: The events are durable
        default: {$ref: "#/components/responses/Error"}
  /{topic}/publishers/{publisher}/messages:
    parameters:
      - $ref: "#/components/parameters/topic"
      - $ref: "#/components/parameters/publisher"
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: sendAsPublisher
      summary: Send with the publisher's name as the key
      x-right: send
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/BrokerProperties"
      requestBody:
        content: {"*/*": {}, application/vnd.microsoft.servicebus.json: {schema: {type: array, items: {$ref: "#/components/schemas/Message"}}}}
      responses:
        "201":
          description: The events are durable
        default: {$ref: "#/components/responses/Error"}
  /{topic}/revokedpublishers:
    parameters:
      - $ref: "#/components/parameters/topic"
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: listRevokedAsAtom
      summary: List the revoked publishers as Event Hubs does
      x-right: manage
      responses:
        "200":
          description: A feed
          content: {application/atom+xml: {}}
        default: {$ref: "#/components/responses/Error"}
  /{topic}/revokedpublishers/{publisher}:
    parameters:
      - $ref: "#/components/parameters/topic"
      - $ref: "#/components/parameters/publisher"
      - $ref: "#/components/parameters/namespace"
    put:
      operationId: revokeAsAtom
      summary: Revoke a publisher as in Event Hubs
      x-right: manage
      responses:
        "201":
          description: An entry
          content: {application/atom+xml: {}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: resumeAsAtom
      summary: Resume a publisher as in Event Hubs
      x-right: manage
      responses:
        "200":
          description: Done
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    token: {type: apiKey, in: header, name: Authorization, description: A Shared Access Signature.}
    key: {type: http, scheme: basic, description: A policy's name and key.}
    bearer: {type: http, scheme: bearer, description: A Shared Access Signature or a connection string.}
  responses:
    Error:
      description: Nothing was stored, unless the code is internal. With 429 and 503 comes Retry-After
      content: {application/json: {schema: {type: object, properties: {error: {$ref: "#/components/schemas/Error"}}}}}
  parameters:
    topic: {name: topic, in: path, required: true, schema: {type: string}}
    publisher: {name: publisher, in: path, required: true, schema: {type: string}}
    group: {name: group, in: path, required: true, schema: {type: string}}
    member: {name: member, in: path, required: true, schema: {type: string}}
    queue: {name: queue, in: path, required: true, schema: {type: string}}
    pipeline: {name: pipeline, in: path, required: true, schema: {type: string}}
    part: {name: part, in: path, required: true, schema: {type: string}}
    partition: {name: partition, in: path, required: true, schema: {type: integer}}
    namespace: {name: namespace, in: query, schema: {type: string}, description: "The namespace, if several are served."}
    key: {name: key, in: query, schema: {type: string}, description: "The key of every event."}
    toPartition: {name: partition, in: query, schema: {type: integer}, description: "The partition of every event."}
    asPublisher: {name: publisher, in: query, schema: {type: string}, description: "The publisher, whose name is the key of every event."}
    meta: {name: meta, in: query, schema: {type: boolean}, description: "Each line is a Record, and not a bare body."}
    from: {name: from, in: query, schema: {type: string}, description: "earliest, latest, an offset, a time of arrival, or a cursor such as 0:15,1:7."}
    partitions: {name: partition, in: query, schema: {type: string}, description: "The partitions to read, such as 0,2."}
    follow: {name: follow, in: query, schema: {type: boolean}, description: "Keep the stream open for new events."}
    wait: {name: wait, in: query, schema: {type: string}, description: "How long to wait for the first event, such as 5s; at most 5m."}
    max: {name: max, in: query, schema: {type: integer}, description: "The most events to give."}
    before: {name: before, in: query, schema: {type: integer}, description: "End where the read with this Weir-Before did."}
    notices: {name: notices, in: query, schema: {type: boolean}, description: "false leaves out the lines that tell of expired events."}
    where: {name: where, in: query, schema: {type: string}, description: "An expression that picks events."}
    newest: {name: newest, in: query, schema: {type: boolean}, description: "Give the last matches after from, and not the first."}
    clip: {name: clip, in: query, schema: {type: integer}, description: "The most bytes to give of each key, body, and set of headers."}
    value: {name: value, in: query, required: true, schema: {type: string}, description: "An expression for the number to chart."}
    by: {name: by, in: query, schema: {type: string}, description: "An expression for the group."}
    time: {name: time, in: query, schema: {type: string}, description: "An expression for the time. Absent, it is the record's."}
    examined: {name: max, in: query, schema: {type: integer}, description: "How many of the newest events to examine."}
    span: {name: span, in: query, schema: {type: string}, description: "How far back to count, such as 1h."}
    groupKey: {name: key, in: query, schema: {type: string}, description: "Show only this group."}
    IdempotencyKey: {name: Idempotency-Key, in: header, schema: {type: string}, description: "Makes a retry safe for 24 hours."}
    BrokerProperties: {name: BrokerProperties, in: header, schema: {type: string}, description: "A JSON object, whose PartitionKey is the key."}
    LastEventID: {name: Last-Event-ID, in: header, schema: {type: string}, description: "Takes the place of from in server-sent events."}
  schemas:
    Duration: {type: [string, number], description: "Text such as 1m30s, or seconds."}
    Offsets: {type: object, additionalProperties: {type: integer}, description: An offset for each partition.}
    Error:
      type: object
      properties:
        code: {enum: [invalid, unauthorized, forbidden, not_found, conflict, fenced, too_large, unsupported, disk_full, throttled, unavailable, internal]}
        message: {type: string}
        retry_after: {$ref: "#/components/schemas/Duration"}
    Record:
      type: object
      properties:
        partition: {type: integer}
        offset: {type: integer}
        key: {type: [string, "null"]}
        key_base64: {type: string, contentEncoding: base64}
        time: {type: string, format: date-time}
        arrived: {type: string, format: date-time}
        headers: {type: object, additionalProperties: {type: string}}
        headers_base64: {type: array}
        body: {}
        body_base64: {type: string, contentEncoding: base64}
    Message:
      type: object
      properties:
        Body: {}
        IsBodyBase64: {type: boolean}
        UserProperties: {type: object}
        BrokerProperties: {type: object}
    Receipt:
      type: object
      properties:
        count: {type: integer}
        arrived: {type: string, format: date-time}
        offsets: {$ref: "#/components/schemas/Offsets"}
        duplicate: {type: boolean}
    Topic:
      type: object
      properties:
        name: {type: string}
        partitions: {type: array, items: {$ref: "#/components/schemas/Partition"}}
        events: {type: integer}
        bytes: {type: integer}
        max_size: {type: integer}
        compact: {type: boolean}
        retention_seconds: {type: number}
        retention_size: {type: integer}
        held_by: {type: array, items: {$ref: "#/components/schemas/Holder"}}
    Holder:
      type: object
      properties:
        role: {type: string}
        part: {type: string}
        unread: {type: integer}
    Partition:
      type: object
      properties:
        first: {type: integer}
        next: {type: integer}
    NewTopic:
      type: object
      properties:
        name: {type: string}
        partitions: {type: integer}
    Group:
      type: object
      properties:
        name: {type: string}
        kind: {type: string}
        lag: {type: integer}
        members: {type: array, items: {$ref: "#/components/schemas/Member"}}
        partitions: {type: array, items: {$ref: "#/components/schemas/GroupPartition"}}
    Member:
      type: object
      properties:
        id: {type: string}
        client: {type: string}
        expires: {type: string, format: date-time}
    GroupPartition:
      type: object
      properties:
        topic: {type: string}
        partition: {type: integer}
        checkpoint: {type: integer}
        next: {type: integer}
        lag: {type: integer}
        expired: {type: integer}
        owner: {type: string}
    Join:
      type: object
      properties:
        client: {type: string}
        session: {$ref: "#/components/schemas/Duration"}
        from: {type: string}
    Assignment:
      type: object
      properties:
        member: {type: string}
        generation: {type: integer}
        session: {$ref: "#/components/schemas/Duration"}
        offsets: {$ref: "#/components/schemas/Offsets"}
        awaited: {type: integer}
    Checkpoint:
      type: object
      properties:
        member: {type: string}
        generation: {type: integer}
        offsets: {$ref: "#/components/schemas/Offsets"}
    Reset:
      type: object
      properties:
        to: {type: string}
        partitions: {type: array, items: {type: integer}}
    Queue:
      type: object
      properties:
        name: {type: string}
        from: {type: string}
        lock: {$ref: "#/components/schemas/Duration"}
        attempts: {type: integer}
        fifo: {type: boolean}
        backlog: {type: integer}
        waiting: {type: integer}
        locked: {type: integer}
        delayed: {type: integer}
        delivered: {type: integer}
        acked: {type: integer}
        failed: {type: integer}
        expired: {type: integer}
    Lock:
      type: object
      properties:
        receipt: {type: string}
        attempt: {type: integer}
        locked_until: {type: string, format: date-time}
    Settle:
      type: object
      properties:
        receipts: {type: array, items: {type: string}}
        delay: {$ref: "#/components/schemas/Duration"}
        reason: {type: string}
    Settled:
      type: object
      properties:
        lost: {type: array, items: {type: string}}
        locked_until: {type: string, format: date-time}
    Flush:
      type: object
      properties:
        pipelines: {type: array, items: {type: string}}
    Replay:
      type: object
      properties:
        definition: {type: string, contentEncoding: base64}
        yaml: {type: string, description: "Tries this in place of the pipeline's own. It cannot go with definition, to or apply."}
        from: {type: string}
        until: {type: string}
        to: {type: string}
        diff: {type: boolean}
        apply: {type: boolean}
        force: {type: boolean}
        flush: {type: boolean}
    Link:
      type: object
      properties:
        name: {type: string}
        role: {enum: [source, pipeline, sink, queue]}
        kind: {type: string}
        from: {type: array, items: {type: string}}
        sides: {type: array, items: {type: string}, description: "The topics that only a step reads."}
        to: {type: array, items: {type: string}}
        late: {type: string}
        failed: {type: string}
    Pipeline:
      type: object
      properties:
        yaml: {type: string}
        steps: {type: array, items: {type: string}}
    Revision:
      type: object
      properties:
        yaml: {type: string}
    Checked:
      type: object
      properties:
        valid: {type: boolean}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
    Finding:
      type: object
      properties:
        line: {type: integer, description: "From 1, or 0 for a mistake in another part of the file."}
        column: {type: integer, description: "From 1, in characters."}
        message: {type: string}
        warning: {type: boolean}
    Effort:
      type: object
      properties:
        examined: {type: integer}
        left: {type: integer, description: "The offsets that were not examined."}
        failed: {type: integer, description: "The events for which an expression failed."}
        failure: {type: string}
        unseen: {type: array, items: {type: string}, description: "The named fields that no event had."}
    Found:
      type: object
      properties:
        events: {type: array, items: {$ref: "#/components/schemas/Glimpse"}}
        next: {type: string, description: "The from that goes on after these events."}
        effort: {$ref: "#/components/schemas/Effort"}
    Glimpse:
      type: object
      properties:
        partition: {type: integer}
        offset: {type: integer}
        time: {type: string, format: date-time}
        arrived: {type: string, format: date-time}
        key: {oneOf: [{$ref: "#/components/schemas/Clip"}, {type: "null"}]}
        headers: {type: array, items: {type: array, items: {$ref: "#/components/schemas/Clip"}}, description: "Pairs of name and value."}
        more_headers: {type: integer}
        body: {$ref: "#/components/schemas/Clip"}
    Clip:
      type: object
      properties:
        text: {type: string}
        base64: {type: string, contentEncoding: base64, description: "In place of text, for bytes that are not UTF-8."}
        size: {type: integer, description: "Of the whole, in bytes."}
        cut: {type: boolean}
    Chart:
      type: object
      properties:
        lines: {type: array, items: {$ref: "#/components/schemas/Line"}}
        groups: {type: integer}
        effort: {$ref: "#/components/schemas/Effort"}
    Line:
      type: object
      properties:
        group: {type: string}
        points: {type: array, items: {$ref: "#/components/schemas/Point"}}
    Point:
      type: object
      properties:
        time: {type: string, format: date-time}
        count: {type: integer}
        mean: {type: number}
        min: {type: number}
        max: {type: number}
    Rate:
      type: object
      properties:
        start: {type: string, format: date-time}
        step_seconds: {type: number}
        events: {type: array, items: {type: integer}}
    Verdict:
      type: object
      properties:
        whole:
          type: object
          description: What has passed
          properties:
            topics: {type: integer}
            events: {type: integer}
            records: {type: integer}
            blobs: {type: integer}
            bytes: {type: integer}
        files: {type: array, items: {type: string}, description: Damage that keeps the store from opening again}
        damage: {type: array, items: {$ref: "#/components/schemas/Damage"}}
        unlisted: {type: integer, description: "Damage beyond the first 10,000 entries"}
        salvaged: {type: array, items: {$ref: "#/components/schemas/Damage"}, description: Events that an earlier salvage left out}
    Damage:
      type: object
      description: Events, from the offset first to last, or else what is named
      properties:
        namespace: {type: string}
        topic: {type: string}
        partition: {type: integer}
        first: {type: integer}
        last: {type: integer}
        what: {type: string}
        cause: {type: string}
        afterwards: {type: string, description: What it means for a salvaged store}
    Usage:
      type: object
      properties:
        since: {type: string, format: date-time}
        throughput_units: {type: integer}
        total: {$ref: "#/components/schemas/Meter"}
        policies: {type: object, additionalProperties: {$ref: "#/components/schemas/Meter"}}
        publishers: {type: object, additionalProperties: {$ref: "#/components/schemas/Meter"}}
    Meter:
      type: object
      properties:
        in: {$ref: "#/components/schemas/Load"}
        out: {$ref: "#/components/schemas/Load"}
        throttled: {type: integer}
        slowed_seconds: {type: number}
    Load:
      type: object
      properties:
        events: {type: integer}
        bytes: {type: integer}
        units_64kb: {type: integer}

// Azure's SDK for JavaScript. It carries out the orders of sdk_test.go.
const { createInterface } = require("node:readline");
const { EventHubConsumerClient, EventHubProducerClient, earliestEventPosition, latestEventPosition } = require("@azure/event-hubs");

function options(order) {
  return {
    retryOptions: { maxRetries: 0 },
    customEndpointAddress: order.endpoint ? `https://${order.endpoint}` : undefined,
    webSocketOptions: order.websocket ? { webSocket: require("ws") } : undefined,
  };
}

async function describe(producer, order) {
  const partitions = await producer.getPartitionIds();
  const p = await producer.getPartitionProperties(order.partition);
  return { partitions, first: p.beginningSequenceNumber, last: p.lastEnqueuedSequenceNumber, empty: p.isEmpty };
}

async function send(producer, order) {
  const properties = { count: -70000, ok: true, ratio: 1.5, text: "héj" };
  const events = order.bodies.map((body) => ({ body: Buffer.from(body), contentType: "text/plain", properties }));
  await producer.sendBatch(events, { partitionId: order.partition || undefined, partitionKey: order.key || undefined });
  return {};
}

function show(properties = {}) {
  const type = (value) => (typeof value !== "number" ? typeof value : Number.isInteger(value) ? "integer" : "float");
  return Object.keys(properties).sort().map((name) => `${name}=${type(properties[name])}:${properties[name]}`).join(" ");
}

function receive(consumer, order) {
  const startPosition = {
    earliest: earliestEventPosition,
    latest: latestEventPosition,
    sequence: { sequenceNumber: order.at, isInclusive: order.inclusive },
    offset: { offset: String(order.at), isInclusive: order.inclusive },
    time: { enqueuedOn: new Date(order.at) },
  }[order.from];
  const events = [];
  return new Promise((resolve, reject) => {
    const handlers = {
      processError: async (error) => reject(error),
      processEvents: async (batch, context) => {
        for (const e of batch) {
          events.push({
            body: e.body.toString(), key: e.partitionKey, properties: show(e.properties), contentType: e.contentType,
            sequence: e.sequenceNumber, offset: e.offset, time: e.enqueuedTimeUtc.getTime(),
          });
        }
        if (events.length >= order.count) {
          resolve({ events: events.slice(0, order.count), last: context.lastEnqueuedEventProperties.sequenceNumber });
        }
      },
    };
    consumer.subscribe(order.partition, handlers, {
      startPosition, ownerLevel: order.level || undefined, trackLastEnqueuedEventProperties: true, skipParsingBodyAsJson: true,
    });
  });
}

async function carryOut(order) {
  const client = order.do === "receive"
    ? new EventHubConsumerClient(order.group, order.connection, order.hub, options(order))
    : new EventHubProducerClient(order.connection, order.hub, options(order));
  try {
    return await { describe, send, receive }[order.do](client, order);
  } catch (error) {
    return { error: `${error.code ?? error.name} retryable=${error.retryable} ${error.message}` };
  } finally {
    await client.close();
  }
}

(async () => {
  for await (const line of createInterface({ input: process.stdin })) {
    console.log(JSON.stringify(await carryOut(JSON.parse(line))));
  }
})();

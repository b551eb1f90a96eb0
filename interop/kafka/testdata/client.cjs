// @ts-check
const { readFileSync } = require("node:fs");
const { CompressionTypes, Kafka, logLevel } = require("kafkajs");

const [action, address, topic, argument] = process.argv.slice(2);
const kafka = new Kafka({
  brokers: [address],
  logLevel: logLevel.ERROR,
  logCreator: () => ({ log }) => console.error(log),
});

/** @param {string} codec */
async function produce(codec) {
  const messages = readFileSync(0, "utf8").trimEnd().split("\n").map((line) => {
    const [key, value] = line.split(":");
    return { key, value };
  });
  const producer = kafka.producer();
  await producer.connect();
  await producer.send({ topic, messages, compression: CompressionTypes[codec] });
  await producer.disconnect();
}

/** @param {string} groupId */
async function consume(groupId) {
  const consumer = kafka.consumer({ groupId, heartbeatInterval: 200, maxWaitTimeInMs: 200 });
  process.on("SIGTERM", () => consumer.disconnect());
  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: true });
  await consumer.run({ eachMessage: async ({ message }) => console.log(`${message.key}:${message.value}`) });
}

({ produce, consume })[action](argument);

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.PrintStream;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Kafka's Java client: an idempotent producer, and a consumer that rebalances cooperatively. */
public class Client {
    public static void main(String[] args) throws Exception {
        if (args[0].equals("produce")) {
            produce(args[1], args[2], args[3]);
        } else {
            consume(args[1], args[2], args[3]);
        }
    }

    static void produce(String address, String topic, String codec) throws Exception {
        Map<String, Object> settings = Map.of("bootstrap.servers", address, "compression.type", codec);
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            var receipts = new String(System.in.readAllBytes(), UTF_8).lines()
                .map(line -> line.split(":", 2))
                .map(event -> producer.send(new ProducerRecord<>(topic, event[0], event[1])))
                .toList();
            for (var receipt : receipts) {
                receipt.get();
            }
        }
    }

    static void consume(String address, String topic, String group) {
        Map<String, Object> settings = Map.of(
            "bootstrap.servers", address,
            "group.id", group,
            "partition.assignment.strategy", CooperativeStickyAssignor.class.getName(),
            "auto.offset.reset", "earliest",
            "auto.commit.interval.ms", 100,
            "heartbeat.interval.ms", 200);
        var out = new PrintStream(System.out, true, UTF_8);
        var stopping = new AtomicBoolean();
        var closed = new Semaphore(0);
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            stopping.set(true);
            closed.acquireUninterruptibly();
        }));
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic));
            while (!stopping.get()) {
                consumer.poll(Duration.ofMillis(100)).forEach(event -> out.println(event.key() + ":" + event.value()));
            }
        } finally {
            closed.release();
        }
    }
}

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.LocalDate;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.state.Stores;

/**
 * Each airport's delays by the hour, from the topic "flights". One JVM runs job after job, so that it stays warm:
 * a line on stdin names a job, which is also its output topic, and the next line stops it.
 */
public class Hourly {
    record Flight(long time, long delay) {}

    record Delays(long count, long sum, long worst) {
        Delays with(Flight flight) {
            return new Delays(count + 1, sum + flight.delay, Math.max(worst, flight.delay));
        }
    }

    static final JsonFactory JSON = new JsonFactory();
    static final Duration HOUR = Duration.ofHours(1), GRACE = Duration.ofSeconds(5);

    static final Serde<Flight> FLIGHTS = Serdes.serdeFrom((topic, flight) -> {
        throw new UnsupportedOperationException("flights are only read");
    }, (topic, body) -> parse(body));

    static final Serde<Delays> DELAYS = Serdes.serdeFrom(
        (topic, d) -> d == null ? null : ByteBuffer.allocate(24).putLong(d.count).putLong(d.sum).putLong(d.worst).array(),
        (topic, bytes) -> {
            var in = bytes == null ? null : ByteBuffer.wrap(bytes);
            return in == null ? null : new Delays(in.getLong(), in.getLong(), in.getLong());
        });

    /** Reads two fields and skips the rest. The origin is the record's key. */
    static Flight parse(byte[] body) {
        long time = 0, delay = 0;
        try (JsonParser parser = JSON.createParser(body)) {
            parser.nextToken();
            for (String name; (name = parser.nextFieldName()) != null; ) {
                parser.nextToken();
                switch (name) {
                    case "date" -> time = millis(parser.getText());
                    case "delay" -> delay = parser.getLongValue();
                    default -> parser.skipChildren();
                }
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return new Flight(time, delay);
    }

    /** Reads 2001-02-03T04:05:06Z, several times as fast as Instant.parse. */
    static long millis(String text) {
        long day = LocalDate.of(number(text, 0, 4), number(text, 5, 7), number(text, 8, 10)).toEpochDay();
        return (((day * 24 + number(text, 11, 13)) * 60 + number(text, 14, 16)) * 60 + number(text, 17, 19)) * 1000;
    }

    static int number(String text, int from, int to) {
        return Integer.parseInt(text, from, to, 10);
    }

    static byte[] row(Windowed<String> at, Delays d) {
        return ("{\"origin\":\"" + at.key() + "\",\"window_start\":\"" + at.window().startTime() + "\",\"window_end\":\"" + at.window().endTime()
            + "\",\"flights\":" + d.count + ",\"mean\":" + (double) d.sum / d.count + ",\"worst\":" + d.worst + "}").getBytes(StandardCharsets.UTF_8);
    }

    /** The topic is keyed by origin already, so nothing is repartitioned. */
    static Topology topology(String output) {
        var builder = new StreamsBuilder();
        var store = Materialized.<String, Delays>as(Stores.inMemoryWindowStore("hours", HOUR.plus(GRACE), HOUR, false))
            .withKeySerde(Serdes.String()).withValueSerde(DELAYS).withCachingEnabled();
        builder.stream("flights", Consumed.with(Serdes.String(), FLIGHTS).withTimestampExtractor((record, last) -> ((Flight) record.value()).time))
            .groupByKey()
            .windowedBy(TimeWindows.ofSizeAndGrace(HOUR, GRACE))
            .aggregate(() -> new Delays(0, 0, Long.MIN_VALUE), (origin, flight, delays) -> delays.with(flight), store)
            .suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()).withName("open"))
            .toStream()
            .map((at, delays) -> KeyValue.pair(at.key(), row(at, delays)))
            .to(output, Produced.with(Serdes.String(), Serdes.ByteArray()));
        return builder.build();
    }

    static Properties settings(String broker, String folder, String job) {
        var p = new Properties();
        p.put("application.id", job);
        p.put("bootstrap.servers", broker);
        p.put("state.dir", folder);
        p.put("processing.guarantee", "exactly_once_v2");
        p.put("num.stream.threads", Runtime.getRuntime().availableProcessors());
        p.put("commit.interval.ms", 1000);
        p.put("statestore.cache.max.bytes", 16 << 20);
        p.put("max.poll.records", 10_000);
        p.put("buffered.records.per.partition", 20_000);
        p.put("session.timeout.ms", 10_000); // as Weir's
        p.put("heartbeat.interval.ms", 500);
        p.put("transaction.timeout.ms", 10_000);
        p.put("compression.type", "lz4");
        p.put("batch.size", 256 << 10);
        p.put("enable.metrics.push", false);
        return p;
    }

    public static void main(String[] args) throws IOException {
        var requests = new BufferedReader(new InputStreamReader(System.in));
        for (String job; (job = requests.readLine()) != null; ) {
            try (var streams = new KafkaStreams(topology(job), settings(args[0], args[1], job))) {
                streams.setStateListener((now, before) -> System.out.println("state " + now));
                streams.start();
                requests.readLine();
            }
        }
    }
}

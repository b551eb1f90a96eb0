import java.time.Duration;
import java.util.Map;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.TimeWindows;

/** Counts each value by the minute, through a repartition topic and a changelog, and publishes every update. */
public class WindowedCount {
    public static void main(String[] args) {
        String address = args[0], input = args[1], output = args[2], stateFolder = args[3];
        var topology = new StreamsBuilder();
        topology.<String, String>stream(input)
            .groupBy((key, page) -> page)
            .windowedBy(TimeWindows.ofSizeAndGrace(Duration.ofMinutes(1), Duration.ofDays(1)))
            .count()
            .toStream()
            .map((at, count) -> KeyValue.pair(at.key() + "@" + at.window().start(), count.toString()))
            .to(output);
        var streams = new KafkaStreams(topology.build(), new StreamsConfig(Map.of(
            "application.id", "windowed-count",
            "bootstrap.servers", address,
            "processing.guarantee", "exactly_once_v2",
            "state.dir", stateFolder,
            "statestore.cache.max.bytes", 0,
            "consumer.heartbeat.interval.ms", 200,
            "default.key.serde", Serdes.StringSerde.class,
            "default.value.serde", Serdes.StringSerde.class)));
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.start();
    }
}

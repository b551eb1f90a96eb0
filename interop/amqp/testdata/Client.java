import com.azure.core.amqp.AmqpRetryOptions;
import com.azure.core.amqp.AmqpTransportType;
import com.azure.core.amqp.exception.AmqpException;
import com.azure.messaging.eventhubs.EventData;
import com.azure.messaging.eventhubs.EventHubClientBuilder;
import com.azure.messaging.eventhubs.models.EventPosition;
import com.azure.messaging.eventhubs.models.ReceiveOptions;
import com.azure.messaging.eventhubs.models.SendOptions;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.FileInputStream;
import java.io.InputStreamReader;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.Collectors;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/** Azure's SDK for Java. It carries out the orders of sdk_test.go, and trusts the certificate in its argument. */
public class Client {
    public static void main(String[] args) throws Exception {
        trust(args[0]);
        var json = new ObjectMapper();
        var orders = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = orders.readLine()) != null; ) {
            System.out.println(json.writeValueAsString(carryOut(json.readTree(line))));
        }
    }

    static void trust(String path) throws Exception {
        var roots = KeyStore.getInstance(KeyStore.getDefaultType());
        roots.load(null, null);
        roots.setCertificateEntry("hub", CertificateFactory.getInstance("X.509").generateCertificate(new FileInputStream(path)));
        var managers = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        managers.init(roots);
        var context = SSLContext.getInstance("TLS");
        context.init(null, managers.getTrustManagers(), null);
        SSLContext.setDefault(context);
    }

    static String text(JsonNode order, String name) {
        var text = order.get(name).asText();
        return text.isEmpty() ? null : text;
    }

    static Map<String, ?> carryOut(JsonNode order) {
        var builder = new EventHubClientBuilder()
            .connectionString(text(order, "connection"), text(order, "hub"))
            .retryOptions(new AmqpRetryOptions().setMaxRetries(0));
        if (order.get("websocket").asBoolean()) {
            builder.transportType(AmqpTransportType.AMQP_WEB_SOCKETS).customEndpointAddress("https://" + text(order, "endpoint"));
        }
        try {
            return switch (text(order, "do")) {
                case "describe" -> describe(builder, order);
                case "send" -> send(builder, order);
                default -> receive(builder, order);
            };
        } catch (RuntimeException failure) {
            for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
                if (cause instanceof AmqpException e) {
                    return Map.of("error", e.getErrorCondition() + " transient=" + e.isTransient() + " " + e.getMessage());
                }
            }
            return Map.of("error", failure.toString());
        }
    }

    static Map<String, ?> describe(EventHubClientBuilder builder, JsonNode order) {
        try (var producer = builder.buildProducerClient()) {
            var p = producer.getPartitionProperties(text(order, "partition"));
            return Map.of("partitions", producer.getPartitionIds().stream().toList(),
                "first", p.getBeginningSequenceNumber(), "last", p.getLastEnqueuedSequenceNumber(), "empty", p.isEmpty());
        }
    }

    static Map<String, ?> send(EventHubClientBuilder builder, JsonNode order) {
        var events = new ArrayList<EventData>();
        for (var body : order.get("bodies")) {
            var event = new EventData(body.asText()).setContentType("text/plain");
            event.getProperties().putAll(Map.of("count", -70000L, "ok", true, "ratio", 1.5, "text", "héj"));
            events.add(event);
        }
        try (var producer = builder.buildProducerClient()) {
            producer.send(events, new SendOptions().setPartitionId(text(order, "partition")).setPartitionKey(text(order, "key")));
            return Map.of();
        }
    }

    static Map<String, ?> receive(EventHubClientBuilder builder, JsonNode order) {
        long at = order.get("at").asLong(), level = order.get("level").asLong();
        var start = switch (text(order, "from")) {
            case "earliest" -> EventPosition.earliest();
            case "latest" -> EventPosition.latest();
            case "sequence" -> EventPosition.fromSequenceNumber(at, order.get("inclusive").asBoolean());
            case "offset" -> EventPosition.fromOffsetString(Long.toString(at));
            default -> EventPosition.fromEnqueuedTime(Instant.ofEpochMilli(at));
        };
        var options = new ReceiveOptions().setOwnerLevel(level == 0 ? null : level).setTrackLastEnqueuedEventProperties(true);
        try (var consumer = builder.consumerGroup(text(order, "group")).buildAsyncConsumerClient()) {
            var events = consumer.receiveFromPartition(text(order, "partition"), start, options).take(order.get("count").asInt()).collectList().block();
            return Map.of("events", events.stream().map(e -> received(e.getData())).toList(),
                "last", events.get(events.size() - 1).getLastEnqueuedEventProperties().getSequenceNumber());
        }
    }

    static Map<String, ?> received(EventData e) {
        var types = Map.of(Long.class, "integer", Integer.class, "integer", Double.class, "float", Boolean.class, "boolean", String.class, "string");
        var properties = new TreeMap<>(e.getProperties()).entrySet().stream()
            .map(p -> p.getKey() + "=" + types.get(p.getValue().getClass()) + ":" + p.getValue())
            .collect(Collectors.joining(" "));
        return Map.of("body", e.getBodyAsString(), "key", Objects.toString(e.getPartitionKey(), ""), "properties", properties,
            "contentType", Objects.toString(e.getContentType(), ""), "sequence", e.getSequenceNumber(), "offset", e.getOffsetString(),
            "time", e.getEnqueuedTime().toEpochMilli());
    }
}

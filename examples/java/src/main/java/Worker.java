import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.nats.client.Connection;
import io.nats.client.ConsumerContext;
import io.nats.client.JetStreamApiException;
import io.nats.client.Message;
import io.nats.client.Nats;
import io.nats.client.Options;
import java.io.IOException;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.time.Duration;
import java.util.HexFormat;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.msgpack.jackson.dataformat.MessagePackMapper;

/** A minimal worker of schemas/README.md. It serves one role, one step at a time. */
final class Worker {
    /** A message or a result: content for other roles, and meta, as JSON text, for routing. */
    record Text(String content, String meta) {}

    /** Answers a thread's newest message. Throwing fails the attempt. */
    interface Role {
        Text run(Text last) throws Exception;
    }

    private static final int CONSUMER_EXISTS = 10148;
    private static final int STORE_REFUSED = 10077;
    private static final Duration PATIENCE = Duration.ofSeconds(5);
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final ObjectMapper MSGPACK = new MessagePackMapper();
    private static final ScheduledExecutorService TIMER = Executors.newSingleThreadScheduledExecutor(task -> {
        Thread thread = new Thread(task);
        thread.setDaemon(true);
        return thread;
    });

    /** Serves the role until the process ends. */
    static void serve(String workflow, String name, Role role) throws Exception {
        String url = env("RONDO_NATS", "");
        if (url.isEmpty()) {
            throw new IllegalStateException("RONDO_NATS is not set: \"rondo url\" prints the embedded bus's URL");
        }
        String prefix = env("RONDO_PREFIX", "rondo");
        String stream = prefix.toUpperCase(Locale.ROOT) + "_QUEUE";
        String durable = escape(name) + "@" + escape(workflow);
        String filter = prefix + ".signal." + escape(workflow) + "." + escape(name) + ".>";

        // jnats takes a token or a password from the URL by itself.
        Connection bus = Nats.connect(Options.builder().server(url).maxReconnects(-1).build());
        while (true) {
            try {
                createConsumer(bus, stream, durable, filter);
                ConsumerContext consumer = bus.getConsumerContext(stream, durable);
                while (true) {
                    Message message = consumer.next(Duration.ofSeconds(1));
                    if (message != null) {
                        answer(bus, message, role);
                    }
                }
            } catch (InterruptedException e) {
                throw e;
            } catch (Exception e) {
                // A signal that was not acked comes round again.
                System.err.println("carrying on after " + e);
                Thread.sleep(1000);
            }
        }
    }

    // A plain request, because jnats's builder leaves out a max_ack_pending of -1, and the server then takes 1000.
    private static void createConsumer(Connection bus, String stream, String durable, String filter)
            throws IOException, InterruptedException {
        String request = """
                {"stream_name": "%s", "action": "create", "config": {
                  "durable_name": "%s", "filter_subject": "%s",
                  "deliver_policy": "all", "ack_policy": "explicit", "ack_wait": 15000000000,
                  "max_deliver": -1, "max_ack_pending": -1, "max_waiting": 65536}}
                """.formatted(stream, durable, filter);
        String subject = String.join(".", "$JS.API.CONSUMER.CREATE", stream, durable, filter);
        Message answer = bus.request(subject, request.getBytes(UTF_8), PATIENCE);
        if (answer == null) {
            throw new IOException("JetStream does not answer");
        }
        JsonNode error = JSON.readTree(answer.getData()).path("error");
        if (error.isObject() && error.path("err_code").asInt() != CONSUMER_EXISTS) {
            throw new IOException("cannot create the consumer on " + stream + ": " + error.path("description").asText());
        }
    }

    private static void answer(Connection bus, Message message, Role role) throws IOException, JetStreamApiException {
        JsonNode signal = MSGPACK.readTree(message.getData());
        if (signal.path("v").doubleValue() != 1) {
            System.err.println("leaving a signal that is not of version 1: " + message.getSubject());
            return;
        }
        var keepAlive = TIMER.scheduleAtFixedRate(message::inProgress, 5, 5, TimeUnit.SECONDS);
        try {
            store(bus, signal.path("reply").asText(), attempt(role, signal.path("last"), bus.getMaxPayload()));
            message.ack();
        } finally {
            keepAlive.cancel(false);
        }
    }

    private static byte[] attempt(Role role, JsonNode last, long maxPayload) throws IOException {
        try {
            Text result = role.run(new Text(blob(last.path("content")), blob(last.path("meta"))));
            byte[] data = MSGPACK.writeValueAsBytes(Map.of("v", 1, "content", result.content(), "meta", result.meta()));
            if (data.length > maxPayload) {
                throw new IOException("the result is over " + maxPayload + " bytes, which takes a full worker");
            }
            return data;
        } catch (Exception e) {
            var failure = Map.of("outcome", "failed", "error", String.format("%.2000s", e));
            return MSGPACK.writeValueAsBytes(Map.of("v", 1, "attempt", failure));
        }
    }

    private static void store(Connection bus, String subject, byte[] result) throws IOException, JetStreamApiException {
        try {
            bus.jetStream().publish(subject, result);
        } catch (JetStreamApiException e) {
            // Only this error means that the dispatch has a result already.
            if (e.getApiErrorCode() != STORE_REFUSED
                    || !"maximum messages per subject exceeded".equals(e.getErrorDescription())) {
                throw e;
            }
        }
    }

    private static String blob(JsonNode node) {
        if (node.isObject()) {
            throw new IllegalArgumentException("the message is over 64 KiB, which takes a full worker");
        }
        return node.asText("");
    }

    private static String escape(String name) throws NoSuchAlgorithmException {
        StringBuilder token = new StringBuilder();
        for (byte b : name.getBytes(UTF_8)) {
            boolean plain = b >= 'a' && b <= 'z' || b >= '0' && b <= '9' || b == '-' || b == '_';
            token.append(plain ? Character.toString(b) : String.format("~%02X", b));
        }
        if (token.isEmpty() || token.length() > 96) {
            return "~h" + HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(name.getBytes(UTF_8)));
        }
        return token.toString();
    }

    private static String env(String name, String fallback) {
        String value = System.getenv(name);
        return value == null || value.isEmpty() ? fallback : value;
    }
}

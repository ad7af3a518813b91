package shop;

import com.google.gson.Gson;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** pubsim's control API, for tests. Copy this file into your project. Google's client brings Gson. */
public class Pubsim implements BeforeEachCallback {
  private record Message(String data) {}

  private record Answer(List<Message> messages, String nextPageToken) {}

  private final String host =
      Objects.requireNonNull(System.getenv("PUBSUB_EMULATOR_HOST"), "Run the tests under `pubsim run`.");
  private final HttpClient http = HttpClient.newHttpClient();
  private final Gson gson = new Gson();

  /** Goes back to the seed file. Subscribers stay connected. */
  @Override
  public void beforeEach(ExtensionContext context) throws Exception {
    call("reset", Map.of("keepResources", false));
  }

  /** Sets a fault until the next reset. */
  public void fault(Map<String, ?> fault) throws Exception {
    call("faults", fault);
  }

  public void advance(Duration duration) throws Exception {
    call("clock:advance", Map.of("seconds", duration.toMillis() / 1000.0));
  }

  /** Waits until the subscription holds nothing. */
  public void waitDrained(String subscription) throws Exception {
    call(subscription + ":waitDrained", Map.of());
  }

  /** Waits until the subscription holds that many messages, and gives their data. */
  public List<String> waitMessages(String subscription, int count) throws Exception {
    var page = call(subscription + ":waitMessages", Map.of("count", count));
    var messages = new ArrayList<>(page.messages());
    while (messages.size() < count && page.nextPageToken() != null) {
      page = call(subscription + "/messages?pageToken=" + page.nextPageToken(), null);
      messages.addAll(page.messages());
    }
    return messages.stream()
        .limit(count)
        .map(message -> new String(Base64.getDecoder().decode(message.data()), StandardCharsets.UTF_8))
        .toList();
  }

  /** Waits until a nacked message is waiting for its retry. */
  public void waitBackingOff(String subscription) throws Exception {
    for (long end = System.currentTimeMillis() + 5000; System.currentTimeMillis() < end; Thread.sleep(10)) {
      if (!call(subscription + "/messages?state=backing_off", null).messages().isEmpty()) {
        return;
      }
    }
    throw new AssertionError("No message of " + subscription + " is backing off.");
  }

  private Answer call(String path, Map<String, ?> fields) throws Exception {
    var request = HttpRequest.newBuilder(URI.create("http://" + host + "/_pubsim/v1/" + path));
    if (fields != null) {
      request.header("Content-Type", "application/json");
      request.POST(HttpRequest.BodyPublishers.ofString(gson.toJson(fields)));
    }
    var response = http.send(request.build(), HttpResponse.BodyHandlers.ofString());
    if (response.statusCode() >= 300) {
      throw new AssertionError(path + ": " + response.body());
    }
    return gson.fromJson(response.body(), Answer.class);
  }
}

import com.google.api.gax.rpc.ApiException;
import com.google.common.base.Throwables;
import com.google.gson.Gson;
import com.google.gson.JsonObject;
import io.grpc.Status;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;

/** Runs the driver's commands through Java's Pub/Sub and Lite clients. The protocol is in README.md. */
public class Client {
  static class Command {
    int id;
    String operation;
    Arguments arguments;
  }

  static class Arguments {
    String service, method, topic, subscription;
    JsonObject request;
    List<Outgoing> messages;
    long maxMessages;
    List<Long> handles;
    boolean ack;
  }

  static class Outgoing {
    String data, orderingKey;
    Map<String, String> attributes;
  }

  private static final Gson JSON = new Gson();
  private static final PrintStream OUTPUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);

  public static void main(String[] unused) {
    new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))
        .lines()
        .forEach(line -> new Thread(() -> serve(JSON.fromJson(line, Command.class))).start());
    System.exit(0);
  }

  static void emit(Map<String, Object> line) {
    OUTPUT.println(JSON.toJson(line));
  }

  static Map<String, Object> describe(Throwable error) {
    Status.Code code =
        Throwables.getCausalChain(error).stream()
            .filter(ApiException.class::isInstance)
            .map(cause -> Status.Code.valueOf(((ApiException) cause).getStatusCode().getCode().name()))
            .findFirst()
            .orElse(Status.fromThrowable(error).getCode());
    return Map.of("code", code.value(), "message", Throwables.getStackTraceAsString(error));
  }

  private static void serve(Command command) {
    try {
      Object result =
          switch (command.operation) {
            case "call" -> Admin.call(command.arguments);
            case "publish" -> Messaging.publish(command.arguments);
            case "subscribe" -> Messaging.subscribe(command.arguments);
            case "settle" -> Messaging.settle(command.arguments);
            case "stop" -> Messaging.stop(command.arguments);
            default -> throw new IllegalArgumentException(command.operation);
          };
      emit(Map.of("id", command.id, "result", result));
    } catch (Throwable error) {
      emit(Map.of("id", command.id, "error", describe(error)));
    }
  }
}

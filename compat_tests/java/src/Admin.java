import com.google.api.gax.paging.AbstractPagedListResponse;
import com.google.cloud.pubsub.v1.SchemaServiceClient;
import com.google.cloud.pubsub.v1.SchemaServiceSettings;
import com.google.cloud.pubsub.v1.SubscriptionAdminClient;
import com.google.cloud.pubsub.v1.SubscriptionAdminSettings;
import com.google.cloud.pubsub.v1.TopicAdminClient;
import com.google.cloud.pubsub.v1.TopicAdminSettings;
import com.google.cloud.pubsublite.v1.AdminServiceClient;
import com.google.cloud.pubsublite.v1.AdminServiceSettings;
import com.google.gson.JsonParser;
import com.google.protobuf.Message;
import com.google.protobuf.util.JsonFormat;
import java.io.IOException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.Future;

/** Runs the generated client's method of a given name. */
class Admin {
  static Object call(Client.Arguments arguments) throws Exception {
    try (AutoCloseable client = connect(arguments.service)) {
      Method method = find(client, arguments.method);
      var request = (Message.Builder) method.getParameterTypes()[0].getMethod("newBuilder").invoke(null);
      JsonFormat.parser().merge(arguments.request.toString(), request);
      return toJson(method.invoke(client, request.build()));
    }
  }

  static AdminServiceClient lite() throws IOException {
    return AdminServiceClient.create(Connect.lite(AdminServiceSettings.newBuilder()));
  }

  private static AutoCloseable connect(String service) throws IOException {
    return switch (service) {
      case "Publisher" -> TopicAdminClient.create(Connect.pubsub(TopicAdminSettings.newBuilder()));
      case "Subscriber" -> SubscriptionAdminClient.create(Connect.pubsub(SubscriptionAdminSettings.newBuilder()));
      case "Schemas" -> SchemaServiceClient.create(Connect.pubsub(SchemaServiceSettings.newBuilder()));
      case "LiteAdmin" -> lite();
      default -> throw new IllegalArgumentException(service);
    };
  }

  /** The overload that takes the whole request. A long-running call's name ends in "Async". */
  private static Method find(Object client, String rpc) {
    return Arrays.stream(client.getClass().getMethods())
        .filter(method -> method.getName().replaceFirst("Async$", "").equalsIgnoreCase(rpc))
        .filter(method -> method.getParameterCount() == 1)
        .filter(method -> Message.class.isAssignableFrom(method.getParameterTypes()[0]))
        .findAny()
        .orElseThrow();
  }

  private static Object toJson(Object response) throws Exception {
    if (response instanceof Future<?> operation) {
      return toJson(operation.get());
    }
    if (response instanceof Message message) {
      return JsonParser.parseString(JsonFormat.printer().print(message));
    }
    if (response instanceof AbstractPagedListResponse<?, ?, ?, ?, ?> pages) {
      var items = new ArrayList<>();
      for (Object item : pages.iterateAll()) {
        items.add(toJson(item));
      }
      return items;
    }
    return response == null ? Map.of() : response;
  }
}

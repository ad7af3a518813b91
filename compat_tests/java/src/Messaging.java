import com.google.api.core.ApiFutures;
import com.google.api.core.ApiService;
import com.google.api.gax.batching.FlowControlSettings;
import com.google.cloud.pubsub.v1.AckReplyConsumerWithResponse;
import com.google.cloud.pubsub.v1.AckResponse;
import com.google.cloud.pubsub.v1.MessageReceiverWithAckResponse;
import com.google.cloud.pubsub.v1.Publisher;
import com.google.cloud.pubsub.v1.PublisherInterface;
import com.google.cloud.pubsub.v1.Subscriber;
import com.google.protobuf.ByteString;
import com.google.pubsub.v1.PubsubMessage;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;

class Messaging {
  private interface Settler {
    Future<AckResponse> settle(boolean ack);
  }

  private static final Map<AckResponse, String> ACK_RESULTS =
      Map.of(AckResponse.SUCCESSFUL, "success", AckResponse.INVALID, "invalid");

  private static final Map<String, ApiService> streams = new ConcurrentHashMap<>();
  private static final Map<Long, Settler> unsettled = new ConcurrentHashMap<>();
  private static final AtomicLong lastHandle = new AtomicLong();

  static List<String> publish(Client.Arguments arguments) throws Exception {
    if (isLite(arguments.topic)) {
      var publisher = Lite.publisher(arguments.topic);
      publisher.startAsync().awaitRunning();
      List<String> ids = publishAll(publisher, arguments.messages);
      publisher.stopAsync().awaitTerminated();
      return ids;
    }
    Publisher publisher =
        Publisher.newBuilder(arguments.topic)
            .setChannelProvider(Connect.PLAIN)
            .setCredentialsProvider(Connect.ANONYMOUS)
            .setEnableMessageOrdering(!arguments.messages.get(0).orderingKey.isEmpty())
            .build();
    List<String> ids = publishAll(publisher, arguments.messages);
    publisher.shutdown();
    return ids;
  }

  static Object subscribe(Client.Arguments arguments) throws IOException {
    ApiService stream = isLite(arguments.subscription) ? liteSubscriber(arguments) : subscriber(arguments);
    stream.addListener(
        new ApiService.Listener() {
          @Override
          public void failed(ApiService.State from, Throwable failure) {
            Client.emit(Map.of("subscription", arguments.subscription, "error", Client.describe(failure)));
          }
        },
        Runnable::run);
    streams.put(arguments.subscription, stream.startAsync());
    return Map.of();
  }

  static List<String> settle(Client.Arguments arguments) throws Exception {
    var results = arguments.handles.stream().map(handle -> unsettled.remove(handle).settle(arguments.ack));
    var statuses = new ArrayList<String>();
    for (Future<AckResponse> result : results.toList()) {
      statuses.add(ACK_RESULTS.getOrDefault(result.get(), result.get().name()));
    }
    return statuses;
  }

  static Object stop(Client.Arguments arguments) {
    streams.remove(arguments.subscription).stopAsync().awaitTerminated();
    return Map.of();
  }

  private static boolean isLite(String name) {
    return name.contains("/locations/");
  }

  private static List<String> publishAll(PublisherInterface publisher, List<Client.Outgoing> messages)
      throws Exception {
    return ApiFutures.allAsList(messages.stream().map(Messaging::build).map(publisher::publish).toList()).get();
  }

  private static PubsubMessage build(Client.Outgoing message) {
    return PubsubMessage.newBuilder()
        .setData(ByteString.copyFromUtf8(message.data))
        .putAllAttributes(message.attributes)
        .setOrderingKey(message.orderingKey)
        .build();
  }

  private static ApiService subscriber(Client.Arguments arguments) {
    MessageReceiverWithAckResponse receiver =
        (PubsubMessage message, AckReplyConsumerWithResponse reply) ->
            report(arguments.subscription, message, ack -> ack ? reply.ack() : reply.nack());
    return Subscriber.newBuilder(arguments.subscription, receiver)
        .setChannelProvider(Connect.PLAIN)
        .setCredentialsProvider(Connect.ANONYMOUS)
        .setFlowControlSettings(
            FlowControlSettings.newBuilder().setMaxOutstandingElementCount(arguments.maxMessages).build())
        .build();
  }

  private static ApiService liteSubscriber(Client.Arguments arguments) throws IOException {
    return Lite.subscriber(
        arguments.subscription,
        arguments.maxMessages,
        (message, reply) ->
            report(
                arguments.subscription,
                message,
                ack -> {
                  reply.ack();
                  return ApiFutures.immediateFuture(AckResponse.SUCCESSFUL);
                }));
  }

  private static void report(String subscription, PubsubMessage message, Settler settler) {
    long handle = lastHandle.incrementAndGet();
    unsettled.put(handle, settler);
    var received =
        Map.of(
            "handle", handle,
            "id", message.getMessageId(),
            "data", message.getData().toStringUtf8(),
            "attributes", message.getAttributesMap(),
            "orderingKey", message.getOrderingKey(),
            "deliveryAttempt", Objects.requireNonNullElse(Subscriber.getDeliveryAttempt(message), 0));
    Client.emit(Map.of("subscription", subscription, "message", received));
  }
}

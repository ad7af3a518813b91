import com.google.api.core.ApiService;
import com.google.cloud.pubsub.v1.MessageReceiver;
import com.google.cloud.pubsublite.AdminClient;
import com.google.cloud.pubsublite.AdminClientSettings;
import com.google.cloud.pubsublite.SubscriptionPath;
import com.google.cloud.pubsublite.TopicPath;
import com.google.cloud.pubsublite.cloudpubsub.FlowControlSettings;
import com.google.cloud.pubsublite.cloudpubsub.Publisher;
import com.google.cloud.pubsublite.cloudpubsub.PublisherSettings;
import com.google.cloud.pubsublite.cloudpubsub.Subscriber;
import com.google.cloud.pubsublite.cloudpubsub.SubscriberSettings;
import com.google.cloud.pubsublite.v1.CursorServiceClient;
import com.google.cloud.pubsublite.v1.CursorServiceSettings;
import com.google.cloud.pubsublite.v1.PartitionAssignmentServiceClient;
import com.google.cloud.pubsublite.v1.PartitionAssignmentServiceSettings;
import com.google.cloud.pubsublite.v1.PublisherServiceClient;
import com.google.cloud.pubsublite.v1.PublisherServiceSettings;
import com.google.cloud.pubsublite.v1.SubscriberServiceClient;
import com.google.cloud.pubsublite.v1.SubscriberServiceSettings;
import java.io.IOException;

/** Lite's publisher and subscriber. Every inner client must be set, or it dials Google. */
class Lite {
  static Publisher publisher(String topic) throws IOException {
    TopicPath path = TopicPath.parse(topic);
    var admin =
        AdminClientSettings.newBuilder().setRegion(path.location().extractRegion()).setServiceClient(Admin.lite());
    return Publisher.create(
        PublisherSettings.newBuilder()
            .setTopicPath(path)
            .setAdminClient(AdminClient.create(admin.build()))
            .setServiceClient(PublisherServiceClient.create(Connect.lite(PublisherServiceSettings.newBuilder())))
            .build());
  }

  static ApiService subscriber(String subscription, long maxMessages, MessageReceiver receiver)
      throws IOException {
    return Subscriber.create(
        SubscriberSettings.newBuilder()
            .setSubscriptionPath(SubscriptionPath.parse(subscription))
            .setReceiver(receiver)
            .setPerPartitionFlowControlSettings(
                FlowControlSettings.builder()
                    .setMessagesOutstanding(maxMessages)
                    .setBytesOutstanding(10L << 20)
                    .build())
            .setSubscriberServiceClient(
                SubscriberServiceClient.create(Connect.lite(SubscriberServiceSettings.newBuilder())))
            .setCursorServiceClient(CursorServiceClient.create(Connect.lite(CursorServiceSettings.newBuilder())))
            .setAssignmentServiceClient(
                PartitionAssignmentServiceClient.create(
                    Connect.lite(PartitionAssignmentServiceSettings.newBuilder())))
            .build());
  }
}

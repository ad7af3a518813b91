import com.google.api.gax.core.CredentialsProvider;
import com.google.api.gax.core.NoCredentialsProvider;
import com.google.api.gax.grpc.GrpcTransportChannel;
import com.google.api.gax.rpc.ClientSettings;
import com.google.api.gax.rpc.FixedTransportChannelProvider;
import com.google.api.gax.rpc.TransportChannelProvider;
import com.google.common.base.Suppliers;
import io.grpc.ChannelCredentials;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.TlsChannelCredentials;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.function.Supplier;

/** Java's clients read no emulator variable, so each is handed a channel: plain for Pub/Sub, TLS for Lite. */
class Connect {
  static final CredentialsProvider ANONYMOUS = NoCredentialsProvider.create();
  static final TransportChannelProvider PLAIN = channel(InsecureChannelCredentials.create());

  private static final Supplier<TransportChannelProvider> TLS = Suppliers.memoize(() -> channel(trust()));

  static <S extends ClientSettings<S>, B extends ClientSettings.Builder<S, B>> S pubsub(B settings)
      throws IOException {
    return settings.setTransportChannelProvider(PLAIN).setCredentialsProvider(ANONYMOUS).build();
  }

  static <S extends ClientSettings<S>, B extends ClientSettings.Builder<S, B>> S lite(B settings)
      throws IOException {
    return settings.setTransportChannelProvider(TLS.get()).setCredentialsProvider(ANONYMOUS).build();
  }

  private static TransportChannelProvider channel(ChannelCredentials security) {
    var channel = Grpc.newChannelBuilder(System.getenv("PUBSUB_EMULATOR_HOST"), security).build();
    return FixedTransportChannelProvider.create(GrpcTransportChannel.create(channel));
  }

  private static ChannelCredentials trust() {
    try {
      return TlsChannelCredentials.newBuilder().trustManager(new File(System.getenv("PUBSIM_CA_FILE"))).build();
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }
}

package main

import (
	"os"
	"sync"

	"cloud.google.com/go/pubsub/v2"
	pubsubapi "cloud.google.com/go/pubsub/v2/apiv1"
	liteapi "cloud.google.com/go/pubsublite/apiv1"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

// The Pub/Sub clients find the server by PUBSUB_EMULATOR_HOST.
var client = sync.OnceValue(func() *pubsub.Client { return must(pubsub.NewClient(ctx, "unused")) })

var services = map[string]func() any{
	"Publisher":  func() any { return client().TopicAdminClient },
	"Subscriber": func() any { return client().SubscriptionAdminClient },
	"Schemas":    sync.OnceValue(func() any { return must(pubsubapi.NewSchemaClient(ctx)) }),
	"LiteAdmin":  sync.OnceValue(func() any { return must(liteapi.NewAdminClient(ctx, liteOptions()...)) }),
}

// The Lite clients have no such variable, and speak TLS.
func liteOptions() []option.ClientOption {
	trust := must(credentials.NewClientTLSFromFile(os.Getenv("PUBSIM_CA_FILE"), "localhost"))
	return []option.ClientOption{
		option.WithEndpoint(os.Getenv("PUBSUB_EMULATOR_HOST")),
		option.WithoutAuthentication(),
		option.WithGRPCDialOption(grpc.WithTransportCredentials(trust)),
	}
}

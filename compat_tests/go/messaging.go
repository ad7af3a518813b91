package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"cloud.google.com/go/pubsub/v2"
	"cloud.google.com/go/pubsublite/pscompat"
)

// Both products' clients share their message types, and so fit these.
type publisher interface {
	Publish(context.Context, *pubsub.Message) *pubsub.PublishResult
	Stop()
}

type subscriber interface {
	Receive(context.Context, func(context.Context, *pubsub.Message)) error
}

type delivery struct {
	message *pubsub.Message
	lite    bool
}

var (
	stoppers, unsettled sync.Map
	lastHandle          atomic.Int64

	ackResults = map[pubsub.AcknowledgeStatus]string{
		pubsub.AcknowledgeStatusSuccess:      "success",
		pubsub.AcknowledgeStatusInvalidAckID: "invalid",
	}
)

func isLite(name string) bool { return strings.Contains(name, "/locations/") }

func newPublisher(args arguments) (publisher, error) {
	if isLite(args.Topic) {
		return pscompat.NewPublisherClient(ctx, args.Topic, liteOptions()...)
	}
	topic := client().Publisher(args.Topic)
	topic.EnableMessageOrdering = args.Messages[0].OrderingKey != ""
	return topic, nil
}

func newSubscriber(args arguments) (subscriber, error) {
	if isLite(args.Subscription) {
		settings := pscompat.ReceiveSettings{MaxOutstandingMessages: args.MaxMessages}
		return pscompat.NewSubscriberClientWithSettings(ctx, args.Subscription, settings, liteOptions()...)
	}
	subscription := client().Subscriber(args.Subscription)
	subscription.ReceiveSettings.MaxOutstandingMessages = args.MaxMessages
	return subscription, nil
}

func publish(args arguments) (any, error) {
	topic, err := newPublisher(args)
	if err != nil {
		return nil, err
	}
	defer topic.Stop()
	var results []*pubsub.PublishResult
	for _, m := range args.Messages {
		message := &pubsub.Message{Data: []byte(m.Data), Attributes: m.Attributes, OrderingKey: m.OrderingKey}
		results = append(results, topic.Publish(ctx, message))
	}
	ids := make([]string, len(results))
	for index, result := range results {
		if ids[index], err = result.Get(ctx); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

func subscribe(args arguments) (any, error) {
	stream, err := newSubscriber(args)
	if err != nil {
		return nil, err
	}
	receiving, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	stoppers.Store(args.Subscription, func() { cancel(); <-ended })
	go func() {
		defer close(ended)
		err := stream.Receive(receiving, func(_ context.Context, message *pubsub.Message) {
			handle := lastHandle.Add(1)
			unsettled.Store(handle, delivery{message, isLite(args.Subscription)})
			emit(object{"subscription": args.Subscription, "message": object{
				"handle": handle, "id": message.ID, "data": string(message.Data), "attributes": message.Attributes,
				"orderingKey": message.OrderingKey, "deliveryAttempt": message.DeliveryAttempt,
			}})
		})
		if err != nil {
			emit(object{"subscription": args.Subscription, "error": describe(err)})
		}
	}()
	return nil, nil
}

func settle(args arguments) (any, error) {
	var results []*pubsub.AckResult
	for _, handle := range args.Handles {
		stored, _ := unsettled.LoadAndDelete(handle)
		switch received := stored.(delivery); {
		case received.lite:
			received.message.Ack()
		case args.Ack:
			results = append(results, received.message.AckWithResult())
		default:
			results = append(results, received.message.NackWithResult())
		}
	}
	statuses := []string{}
	for _, result := range results {
		status, err := result.Get(ctx)
		name, known := ackResults[status]
		if !known {
			name = fmt.Sprint(err)
		}
		statuses = append(statuses, name)
	}
	return statuses, nil
}

func stop(args arguments) (any, error) {
	stopper, _ := stoppers.LoadAndDelete(args.Subscription)
	stopper.(func())()
	return nil, nil
}

package main

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"

	liteapi "cloud.google.com/go/pubsublite/apiv1"
	"google.golang.org/api/iterator"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// call runs the generated client's method of that name.
func call(args arguments) (any, error) {
	method := reflect.ValueOf(services[args.Service]()).MethodByName(args.Method)
	request := reflect.New(method.Type().In(1).Elem())
	check(protojson.Unmarshal(args.Request, request.Interface().(proto.Message)))
	results := method.Call([]reflect.Value{reflect.ValueOf(ctx), request})
	if strings.HasPrefix(args.Method, "List") {
		return collect(results[0].MethodByName("Next"))
	}
	return unpack(results)
}

func collect(next reflect.Value) ([]any, error) {
	items := []any{}
	for {
		item, err := unpack(next.Call(nil))
		if errors.Is(err, iterator.Done) {
			return items, nil
		} else if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
}

func unpack(results []reflect.Value) (any, error) {
	if err, failed := results[len(results)-1].Interface().(error); failed {
		return nil, err
	}
	switch response := results[0].Interface().(type) {
	case proto.Message:
		return json.RawMessage(must(protojson.Marshal(response))), nil
	case *liteapi.SeekSubscriptionOperation:
		_, err := response.Wait(ctx)
		return object{}, err
	case nil:
		return object{}, nil
	default:
		return response, nil
	}
}

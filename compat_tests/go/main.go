// Runs the driver's commands through Go's Pub/Sub and Pub/Sub Lite clients.
// The protocol is in ../README.md.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sync"

	"google.golang.org/grpc/status"
)

type object = map[string]any

type arguments struct {
	Service, Method, Topic, Subscription string
	Request                              json.RawMessage
	Messages                             []struct {
		Data, OrderingKey string
		Attributes        map[string]string
	}
	MaxMessages int
	Handles     []int64
	Ack         bool
}

var (
	ctx    = context.Background()
	output sync.Mutex

	operations = map[string]func(arguments) (any, error){
		"call": call, "publish": publish, "subscribe": subscribe, "settle": settle, "stop": stop,
	}
)

func main() {
	for input := json.NewDecoder(os.Stdin); input.More(); {
		var command struct {
			ID        int
			Operation string
			Arguments arguments
		}
		check(input.Decode(&command))
		go func() {
			if result, err := operations[command.Operation](command.Arguments); err != nil {
				emit(object{"id": command.ID, "error": describe(err)})
			} else {
				emit(object{"id": command.ID, "result": result})
			}
		}()
	}
}

func emit(line object) {
	output.Lock()
	defer output.Unlock()
	fmt.Printf("%s\n", must(json.Marshal(line)))
}

func describe(err error) object {
	return object{"code": status.Code(err), "message": err.Error()}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

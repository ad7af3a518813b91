// pubsim's control API, for tests. Copy this file into your package.
package shop

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"testing"
	"time"
)

type Pubsim struct{ t testing.TB }

type Fields = map[string]any

// ResetPubsim goes back to the seed file. Subscribers stay connected.
func ResetPubsim(t testing.TB) Pubsim {
	t.Helper()
	pubsim := Pubsim{t}
	pubsim.call("POST", "reset", Fields{})
	return pubsim
}

// Fault sets a fault until the next reset.
func (p Pubsim) Fault(fault Fields) {
	p.t.Helper()
	p.call("POST", "faults", fault)
}

func (p Pubsim) Advance(duration time.Duration) {
	p.t.Helper()
	p.call("POST", "clock:advance", Fields{"seconds": duration.Seconds()})
}

// WaitDrained waits until the subscription holds nothing.
func (p Pubsim) WaitDrained(subscription string) {
	p.t.Helper()
	p.call("POST", subscription+":waitDrained", Fields{})
}

// WaitMessages waits until the subscription holds that many messages, and gives their data.
func (p Pubsim) WaitMessages(subscription string, count int) []string {
	p.t.Helper()
	data, token := p.call("POST", subscription+":waitMessages", Fields{"count": count})
	for len(data) < count && token != "" {
		var more []string
		more, token = p.call("GET", subscription+"/messages?pageToken="+token, nil)
		data = append(data, more...)
	}
	return data[:min(count, len(data))]
}

// WaitBackingOff waits until a nacked message is waiting for its retry.
func (p Pubsim) WaitBackingOff(subscription string) {
	p.t.Helper()
	for end := time.Now().Add(5 * time.Second); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		if data, _ := p.call("GET", subscription+"/messages?state=backing_off", nil); len(data) > 0 {
			return
		}
	}
	p.t.Fatalf("no message of %s is backing off", subscription)
}

// call gives the data of the messages in the answer, if it has any, and the token of the next page.
func (p Pubsim) call(verb, path string, fields Fields) (data []string, token string) {
	p.t.Helper()
	check := func(err error) {
		p.t.Helper()
		if err != nil {
			p.t.Fatal(err)
		}
	}
	host := os.Getenv("PUBSUB_EMULATOR_HOST")
	if host == "" {
		p.t.Fatal("run the tests under `pubsim run`")
	}
	body, err := json.Marshal(fields)
	check(err)
	request, err := http.NewRequest(verb, "http://"+host+"/_pubsim/v1/"+path, bytes.NewReader(body))
	check(err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	check(err)
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	check(err)
	if response.StatusCode >= 300 {
		p.t.Fatalf("%s: %s", path, body)
	}
	var answer struct {
		Messages      []struct{ Data []byte }
		NextPageToken string
	}
	check(json.Unmarshal(body, &answer))
	for _, message := range answer.Messages {
		data = append(data, string(message.Data))
	}
	return data, answer.NextPageToken
}

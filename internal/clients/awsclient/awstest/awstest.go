// Package awstest is a fake SQS and Kinesis for the tests of their sources and sinks.
package awstest

import (
	"crypto/md5"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
)

// Object is an answer in JSON.
type Object = map[string]any

// Fault is an answer that is an error, by its code.
type Fault string

// Request has the fields of all the requests that the tests look into.
type Request struct {
	Entries []struct {
		ID, MessageBody, MessageGroupID, MessageDeduplicationID, ReceiptHandle string
	}
	Records []struct {
		PartitionKey string
		Data         []byte
	}
	StreamName, StreamARN, NextToken, ShardID, ShardIterator, ShardIteratorType, StartingSequenceNumber string
}

// Service plays SQS or Kinesis on loopback, for the failures that emulators never give.
type Service struct {
	sync.Mutex // held while it answers
	URL        string
}

// Serve answers each request with an [Object] or a [Fault] until the test ends.
func Serve(t *testing.T, answer func(action string, r Request) any) *Service {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_PROFILE", "")
	s := &Service{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, call *http.Request) {
		var r Request
		if json.NewDecoder(call.Body).Decode(&r) != nil {
			return // the caller has stopped
		}
		s.Lock()
		defer s.Unlock()
		_, action, _ := strings.Cut(call.Header.Get("X-Amz-Target"), ".")
		body := answer(action, r)
		if code, failed := body.(Fault); failed {
			w.WriteHeader(http.StatusBadRequest)
			body = Object{"__type": code, "message": "as the test says"}
		}
		_ = json.NewEncoder(w).Encode(body) // the caller may have stopped
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func (s *Service) account() string {
	return fmt.Sprintf("endpoint: '%s', region: eu-west-1, access_key_id: id, secret_access_key: hush-hush", s.URL)
}

// SQS gives the settings of a source or sink for one of its queues.
func (s *Service) SQS(queue string) string {
	return fmt.Sprintf("sqs: {url: '%s/1/%s', %s}", s.URL, queue, s.account())
}

// Kinesis gives the settings of a source or sink for its stream, with more added.
func (s *Service) Kinesis(more string) string {
	return fmt.Sprintf("kinesis: {stream: clicks, %s, %s}", s.account(), more)
}

// Do runs f between two requests.
func (s *Service) Do(f func()) {
	s.Lock()
	defer s.Unlock()
	f()
}

// MD5 gives the checksum that the SDK expects beside a body.
func MD5(text string) string { return fmt.Sprintf("%x", md5.Sum([]byte(text))) }

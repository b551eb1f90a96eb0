package rest_test

import (
	"bufio"
	"net"
	"net/http"
	"strings"
	"testing"
)

// BenchmarkSendOneEvent is for profiling the whole way from the socket to the disk.
func BenchmarkSendOneEvent(b *testing.B) {
	_, url, _ := start(b, guarded)
	request := []byte("POST /wide/messages HTTP/1.1\r\nHost: hub\r\n" + signed("sender", "") + "\r\nContent-Length: 93\r\n\r\n" + strings.Repeat("x", 93))
	b.SetParallelism(32)
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
		if err != nil {
			b.Error(err)
			return
		}
		defer conn.Close()
		for answers := bufio.NewReader(conn); pb.Next(); {
			_, _ = conn.Write(request) // a failure shows in the answer
			response, err := http.ReadResponse(answers, nil)
			if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusCreated {
				b.Error(response, err)
				return
			}
		}
	})
}

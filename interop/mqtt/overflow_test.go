//nolint:misspell // the broker is spelled so
package mqtt_test

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/interop/internal/harness"
)

const defaultQueue = "max_queued_messages 1000"

// retain gives each of so many topics a retained message. It speaks MQTT 3.1.1
// itself, since mosquitto_pub takes a process for each topic.
func (b *broker) retain(count int, qos byte, payload string) {
	conn, err := net.Dial("tcp", "127.0.0.1:"+b.port)
	harness.Must(b.t, err)
	defer conn.Close()
	out := bufio.NewWriter(conn)
	send := func(header byte, body string) {
		_, err := out.Write(append(binary.AppendUvarint([]byte{header}, uint64(len(body))), body...))
		harness.Must(b.t, err)
	}
	const connect, publishRetained, ping = 0x10, 0x31, 0xc0
	send(connect, "\x00\x04MQTT\x04\x02\x00\x00\x00\x00")
	answers := 4
	for n := range count {
		packetID := "\x00\x01"[:2*qos]
		send(publishRetained|qos<<1, fmt.Sprintf("\x00\x0akept/%05d%s%[1]d%[3]s", n, packetID, payload))
		answers += 4 * int(qos)
		if n%500 == 0 || n == count-1 {
			send(ping, "")
			harness.Must(b.t, out.Flush())
			_, err := io.ReadFull(conn, make([]byte, answers+2))
			harness.Must(b.t, err)
			answers = 0
		}
	}
}

func awaitWarning(t *testing.T, n *harness.Node, text string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if !strings.Contains(n.Log.Tail(), text) {
			return fmt.Errorf("no warning says %q", text)
		}
		return nil
	})
}

func TestSourceGetsAllRetainedMessagesFromADefaultBroker(t *testing.T) {
	const count = 5000
	// The long ones are more than the socket and the source's memory for them hold.
	for name, padding := range map[string]int{"short": 0, "long": 10_000} {
		t.Run(name, func(t *testing.T) {
			b := newBroker(t, defaultQueue).start()
			b.retain(count, 1, strings.Repeat(" ", padding))
			n := harness.NewNode(t, "sources: {devices: {to: in, mqtt: {url: %q, topics: kept/#}}}", b.url()).Start()
			n.AwaitWritten("devices", count)
			got := bodies(t, n)
			if distinct := len(firsts(slices.Clone(got))); distinct != count || len(got) != count {
				t.Errorf("got %d messages, of which %d differ", len(got), distinct)
			}
		})
	}
}

func TestSourceWarnsOfMoreRetainedMessagesThanABrokerIsSureToSend(t *testing.T) {
	for qos, count := range []int{1500, 67_000} {
		t.Run(fmt.Sprint("QoS ", qos), func(t *testing.T) {
			b := newBroker(t, defaultQueue).start()
			b.retain(count, byte(qos), "")
			awaitWarning(t, harness.NewNode(t, sourceFile, b.url(), "kept/#").Start(), "may drop retained messages")
		})
	}
}

func TestSourceWarnsThatItsSessionOverflowedWhileItWasAway(t *testing.T) {
	b := newBroker(t, defaultQueue).start()
	b.publish("kept/first", "-m", "first", "-r")
	n := harness.NewNode(t, sourceFile, b.url(), "kept/#").Start()
	n.AwaitWritten("devices", 1)
	n.Stop(t)
	b.retain(1200, 1, "")
	n.Start().AwaitWritten("devices", 1001)
	b.publish("kept/last", "-m", "last")
	awaitWarning(t, n, "left out packet ids")
}

func TestSourceGetsOneCopyThroughAFilterThatCoversAnother(t *testing.T) {
	b := newBroker(t).start()
	b.publish("fleet/a/gps", "-m", "1", "-r")
	n := harness.NewNode(t, sourceFile, b.url(), "[fleet/+/gps, fleet/#]").Start()
	b.awaitLog("fleet/#", 1)
	b.publish("fleet/a/gps", "-m", "2")
	b.publish("fleet/b", "-m", "3")
	awaitLines(t, func() []string { return bodies(t, n) }, "1", "2", "3")
}

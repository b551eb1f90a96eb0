package amazon

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/engine/flow"
	"github.com/weir/weir/internal/clients/message"
)

// The limits that SQS and SNS share, and how many events are sent before a position may be stored.
const (
	maxMessages, maxAttributes = 10, 10
	maxMessagesWritten         = 200
)

var (
	attributeName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
	reservedName  = regexp.MustCompile(`(?i)^(aws|amazon)\.`)
	groupID       = regexp.MustCompile(`^[!-~]{1,128}$`)
)

// queueMessage is a message for SQS or SNS.
type queueMessage struct {
	body                   string
	attributes             map[string]attribute
	group, deduplicationID *string // for FIFO
}

// attribute has either text or bytes.
type attribute struct {
	kind  string
	text  *string
	bytes []byte
}

// messageFormat says how events become messages.
type messageFormat struct {
	fifo, headers bool
	maxSize       int
}

func (f messageFormat) writer(outlet flow.Outlet, send sender[queueMessage]) flow.Writer {
	return &batchWriter[queueMessage]{
		outlet: outlet, encode: f.encode, send: send,
		maxWrite: maxMessagesWritten, maxEntries: maxMessages, maxBytes: f.maxSize,
	}
}

func (f messageFormat) encode(e *event.Event, id string) (encoded entry[queueMessage], err error) {
	m := queueMessage{body: string(e.Body), attributes: map[string]attribute{}}
	switch {
	case m.body == "":
		return encoded, errors.New("its body is empty, which a message's cannot be")
	case !isText(m.body):
		return encoded, errors.New("its body is not UTF-8, or has a control character, which a message's cannot")
	}
	if f.fifo {
		encoded.group = groupOf(e)
		m.group, m.deduplicationID = new(encoded.group), &id
	}
	if f.headers {
		if err := m.addHeaders(e); err != nil {
			return encoded, fmt.Errorf(`%w; "headers: false" sends bodies alone`, err)
		}
	}
	encoded.value, encoded.size = m, len(m.body)
	for name, a := range m.attributes {
		encoded.size += len(name) + len(a.kind) + len(aws.ToString(a.text)) + len(a.bytes)
	}
	return encoded, message.CheckSize(encoded.size, f.maxSize, "sink")
}

func (m queueMessage) addHeaders(e *event.Event) error {
	for _, h := range e.Headers {
		if len(h.Name) > 256 || !attributeName.MatchString(h.Name) || reservedName.MatchString(h.Name) {
			return fmt.Errorf("the header %.64q has a name that no attribute can have", h.Name)
		}
		if h.Name != message.KeyHeader {
			m.add(h.Name, h.Value)
		}
	}
	if string(e.Key) != aws.ToString(m.group) {
		m.add(message.KeyHeader, e.Key)
	}
	if len(m.attributes) > maxAttributes {
		return fmt.Errorf("its key and headers make %d attributes, and a message has up to %d", len(m.attributes), maxAttributes)
	}
	return nil
}

func (m queueMessage) add(name string, value []byte) {
	switch text := string(value); {
	case text == "": // an attribute cannot be empty
	case isText(text):
		m.attributes[name] = attribute{kind: "String", text: &text}
	default:
		m.attributes[name] = attribute{kind: "Binary", bytes: value}
	}
}

// isText reports whether text has only the characters of XML.
func isText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool {
		isControl := r < ' ' && r != '\t' && r != '\n' && r != '\r'
		return isControl || r == 0xFFFE || r == 0xFFFF
	})
}

func groupOf(e *event.Event) string {
	switch {
	case len(e.Key) == 0:
		return fmt.Sprint("partition-", e.Partition)
	case groupID.Match(e.Key):
		return string(e.Key)
	}
	return digest(e.Key)
}

// digest stands for a key that the service would not take.
func digest(key []byte) string { return fmt.Sprintf("%x", sha256.Sum256(key)) }

// invalidMessageCodes is the codes with which SQS and SNS blame a message. The sender's
// fault may also be a missing right or too high a rate, and those can pass.
var invalidMessageCodes = []string{
	"InvalidMessageContents", "InvalidParameterValue", "InvalidParameter", "ParameterValueInvalid", "InvalidAttributeValue",
}

// batchResults collects the outcomes of a batch of messages, whose ids are their indexes.
type batchResults []error

func newBatchResults(messages int) batchResults {
	return slices.Repeat(batchResults{errors.New("the service's answer left out a message")}, messages)
}

func (a batchResults) set(id *string, outcome error) {
	if i, err := strconv.Atoi(aws.ToString(id)); err == nil && i >= 0 && i < len(a) {
		a[i] = outcome
	}
}

func (a batchResults) fail(id, code, text *string, senderFault bool) {
	outcome := fmt.Errorf("%s: %s", aws.ToString(code), aws.ToString(text))
	if senderFault && slices.Contains(invalidMessageCodes, aws.ToString(code)) {
		outcome = permanentError{outcome}
	}
	a.set(id, outcome)
}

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
	maxLetters, maxAttributes = 10, 10
	maxLettersWritten         = 200
)

var (
	attributeName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
	reservedName  = regexp.MustCompile(`(?i)^(aws|amazon)\.`)
	groupID       = regexp.MustCompile(`^[!-~]{1,128}$`)
)

// letter is a message for SQS or SNS.
type letter struct {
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

// letterForm says how events become letters.
type letterForm struct {
	fifo, headers bool
	maxSize       int
}

func (f letterForm) writer(outlet flow.Outlet, send sender[letter]) flow.Writer {
	return &batchWriter[letter]{
		outlet: outlet, encode: f.encode, send: send,
		maxWrite: maxLettersWritten, maxEntries: maxLetters, maxBytes: f.maxSize,
	}
}

func (f letterForm) encode(e *event.Event, id string) (encoded entry[letter], err error) {
	l := letter{body: string(e.Body), attributes: map[string]attribute{}}
	switch {
	case l.body == "":
		return encoded, errors.New("its body is empty, which a message's cannot be")
	case !isText(l.body):
		return encoded, errors.New("its body is not UTF-8, or has a control character, which a message's cannot")
	}
	if f.fifo {
		encoded.group = groupOf(e)
		l.group, l.deduplicationID = new(encoded.group), &id
	}
	if f.headers {
		if err := l.addHeaders(e); err != nil {
			return encoded, fmt.Errorf(`%w; "headers: false" sends bodies alone`, err)
		}
	}
	encoded.value, encoded.size = l, len(l.body)
	for name, a := range l.attributes {
		encoded.size += len(name) + len(a.kind) + len(aws.ToString(a.text)) + len(a.bytes)
	}
	return encoded, message.CheckSize(encoded.size, f.maxSize, "sink")
}

func (l letter) addHeaders(e *event.Event) error {
	for _, h := range e.Headers {
		if len(h.Name) > 256 || !attributeName.MatchString(h.Name) || reservedName.MatchString(h.Name) {
			return fmt.Errorf("the header %.64q has a name that no attribute can have", h.Name)
		}
		if h.Name != message.KeyHeader {
			l.add(h.Name, h.Value)
		}
	}
	if string(e.Key) != aws.ToString(l.group) {
		l.add(message.KeyHeader, e.Key)
	}
	if len(l.attributes) > maxAttributes {
		return fmt.Errorf("its key and headers make %d attributes, and a message has up to %d", len(l.attributes), maxAttributes)
	}
	return nil
}

func (l letter) add(name string, value []byte) {
	switch text := string(value); {
	case text == "": // an attribute cannot be empty
	case isText(text):
		l.attributes[name] = attribute{kind: "String", text: &text}
	default:
		l.attributes[name] = attribute{kind: "Binary", bytes: value}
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

// badLetter is the codes with which SQS and SNS blame a message. The sender's
// fault may also be a missing right or too high a rate, and those can pass.
var badLetter = []string{
	"InvalidMessageContents", "InvalidParameterValue", "InvalidParameter", "ParameterValueInvalid", "InvalidAttributeValue",
}

// answer collects the outcomes of a batch of letters, whose ids are their indexes.
type answer []error

func newAnswer(letters int) answer {
	return slices.Repeat(answer{errors.New("the service's answer left out a message")}, letters)
}

func (a answer) set(id *string, outcome error) {
	if i, err := strconv.Atoi(aws.ToString(id)); err == nil && i >= 0 && i < len(a) {
		a[i] = outcome
	}
}

func (a answer) fail(id, code, text *string, senderFault bool) {
	outcome := fmt.Errorf("%s: %s", aws.ToString(code), aws.ToString(text))
	if senderFault && slices.Contains(badLetter, aws.ToString(code)) {
		outcome = refusal{outcome}
	}
	a.set(id, outcome)
}

package mqttclient

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	TopicHeader       = "mqtt-topic"
	RetainedHeader    = "mqtt-retained"
	ContentTypeHeader = "content-type"

	// MaxLevels is Mosquitto's limit, past which it drops the connection.
	MaxLevels = 200
)

// IsReserved reports whether a header tells how a message arrived, and so is no user property.
func IsReserved(header string) bool { return header == TopicHeader || header == RetainedHeader }

// IsString reports whether MQTT can carry s as text. A broker drops a client that sends any other.
func IsString(s string) bool {
	return len(s) <= math.MaxUint16 && utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool {
		return unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r)
	})
}

// CheckName says what keeps a broker from taking a topic name. The error reads on from that name.
func CheckName(name string) error {
	switch {
	case name == "":
		return errors.New("is empty")
	case !IsString(name):
		return errors.New("is over 65,535 bytes long, or holds a control character or bytes that are not text")
	case strings.Count(name, "/") >= MaxLevels:
		return fmt.Errorf("has over %d levels", MaxLevels)
	}
	return nil
}

// CheckFilter is [CheckName] for a topic filter, which may have wildcards.
func CheckFilter(filter string) error {
	levels := strings.Split(filter, "/")
	for i, level := range levels {
		switch {
		case level == "#" && i < len(levels)-1:
			return errors.New("has levels after #, which must come last")
		case len(level) > 1 && strings.ContainsAny(level, "+#"):
			return errors.New("has a wildcard inside a level: + and # stand alone between slashes")
		}
	}
	return CheckName(filter)
}

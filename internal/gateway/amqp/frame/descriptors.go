package frame

import (
	"slices"

	"github.com/weir/weir/internal/gateway/amqp/codec"
)

const (
	codeOpen = 0x10 + iota
	codeBegin
	codeAttach
	codeFlow
	codeTransfer
	codeDisposition
	codeDetach
	codeEnd
	codeClose

	codeError          = 0x1d
	codeSource         = 0x28
	codeTarget         = 0x29
	codeSASLMechanisms = 0x40
	codeSASLInit       = 0x41
	codeSASLOutcome    = 0x44
)

// names has the symbol that may stand for each descriptor.
var names = [...]string{
	codeOpen: "amqp:open:list", codeBegin: "amqp:begin:list", codeAttach: "amqp:attach:list", codeFlow: "amqp:flow:list",
	codeTransfer: "amqp:transfer:list", codeDisposition: "amqp:disposition:list", codeDetach: "amqp:detach:list",
	codeEnd: "amqp:end:list", codeClose: "amqp:close:list", codeError: "amqp:error:list",
	codeSource: "amqp:source:list", codeTarget: "amqp:target:list", codeSASLInit: "amqp:sasl-init:list",

	Accepted: "amqp:accepted:list", Rejected: "amqp:rejected:list",
	Released: "amqp:released:list", Modified: "amqp:modified:list",

	SectionHeader: "amqp:header:list", SectionDeliveryAnnotations: "amqp:delivery-annotations:map",
	SectionAnnotations: "amqp:message-annotations:map", SectionProperties: "amqp:properties:list",
	SectionApplication: "amqp:application-properties:map", SectionData: "amqp:data:binary",
	SectionSequence: "amqp:amqp-sequence:list", SectionValue: "amqp:amqp-value:*", SectionFooter: "amqp:footer:map",
}

// describe gives the code of v's descriptor, which is 0 unless it is one of the standard's.
func describe(v codec.Value) (code uint8, inner codec.Value) {
	descriptor, inner := v.Described()
	if n, ok := descriptor.Uint(); ok && n < uint64(len(names)) {
		return uint8(n), inner
	}
	return uint8(max(slices.Index(names[:], descriptor.Text()), 0)), inner
}

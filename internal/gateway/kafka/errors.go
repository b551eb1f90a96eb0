package kafka

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/group"
	"github.com/weir/weir/internal/hub/txn"
	"github.com/weir/weir/internal/log"
)

// refusal is an error that has its Kafka code already.
type refusal struct {
	kind    *kerr.Error
	message string
}

func (r *refusal) Error() string { return r.message }
func (r *refusal) Unwrap() error { return r.kind }

func refuse(kind *kerr.Error, format string, args ...any) error {
	return &refusal{kind, fmt.Sprintf(format, args...)}
}

// errorCode maps one of Weir's errors to Kafka's code for it.
type errorCode struct {
	err  error
	kind *kerr.Error
}

var errorCodes = []errorCode{
	{log.ErrNoTopic, kerr.UnknownTopicOrPartition},
	{log.ErrNoPartition, kerr.UnknownTopicOrPartition},
	{log.ErrBatchDamaged, kerr.CorruptMessage},
	{log.ErrBatchInvalid, kerr.InvalidRecord},
	{log.ErrBatchTooLarge, kerr.MessageTooLarge},
	{log.ErrBatchTime, kerr.InvalidTimestamp},
	{log.ErrFenced, kerr.InvalidProducerEpoch},
	{hub.ErrOutOfRange, kerr.OffsetOutOfRange},
	{txn.ErrSequence, kerr.OutOfOrderSequenceNumber},
	{txn.ErrUnknownID, kerr.InvalidProducerIDMapping},
	{txn.ErrForeignID, kerr.TransactionalIDAuthorizationFailed},
	{txn.ErrState, kerr.InvalidTxnState},
	{group.ErrNoGroup, kerr.GroupIDNotFound},
	{group.ErrNoMember, kerr.UnknownMemberID},
	{group.ErrRebalancing, kerr.RebalanceInProgress},
	{group.ErrGeneration, kerr.IllegalGeneration},
	{group.ErrProtocol, kerr.InconsistentGroupProtocol},
	{group.ErrReplaced, kerr.FencedInstanceID},
	{group.ErrNeedsID, kerr.MemberIDRequired},
	{group.ErrGroupFull, kerr.GroupMaxSizeReached},
	{hub.ErrTooLarge, kerr.MessageTooLarge},
	{hub.ErrInvalid, kerr.InvalidRequest},
	{hub.ErrLimit, kerr.PolicyViolation},
	{access.ErrForbidden, kerr.TopicAuthorizationFailed},
}

// codeOr gives Kafka's code for err: from the request's own mapping, else from errorCodes, else otherwise.
func codeOr(otherwise *kerr.Error, err error, own ...errorCode) int16 {
	if err == nil {
		return 0
	}
	if kind, ok := errors.AsType[*kerr.Error](err); ok {
		return kind.Code
	}
	for _, m := range slices.Concat(own, errorCodes) {
		if errors.Is(err, m.err) {
			return m.kind.Code
		}
	}
	return otherwise.Code
}

// code is for requests about partitions. Trouble with the disk, or a hub that is closing, is worth a retry.
func code(err error, own ...errorCode) int16 { return codeOr(kerr.KafkaStorageError, err, own...) }

// groupCode is code for requests about groups, which clients retry on another error.
func groupCode(err error, own ...errorCode) int16 {
	return codeOr(kerr.CoordinatorNotAvailable, err, append(own, errorCode{hub.ErrInvalid, kerr.InvalidGroupID})...)
}

// transactionCode is code for requests about transactions. Newer versions have a code of their own for fencing.
func transactionCode(err error, knowsFenced bool) int16 {
	if knowsFenced && errors.Is(err, log.ErrFenced) {
		return kerr.ProducerFenced.Code
	}
	return codeOr(kerr.CoordinatorNotAvailable, err, errorCode{hub.ErrTimeout, kerr.InvalidTransactionTimeout})
}

// message is cut short, as it may quote what a client has sent.
func message(err error) *string {
	if err == nil {
		return nil
	}
	return new(fmt.Sprintf("%.500s", err))
}

func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

func nullable(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func duration(millis int32) time.Duration { return time.Duration(millis) * time.Millisecond }

func millis(d time.Duration) int32 { return int32(min(d.Milliseconds(), math.MaxInt32)) }

// distinct drops repeats, with which a small request could ask for a huge answer.
func distinct[T comparable](all []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(all, func(v T) bool {
		repeated := seen[v]
		seen[v] = true
		return repeated
	})
}

package kafka_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/group"
)

func (r *rig) consumer(name, topic string, options ...kgo.Opt) *kgo.Client {
	return r.client(append(options, kgo.ConsumerGroup(name), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())...)
}

// sharedBy waits until the hub's own view of the group has so many owners for the partitions of "wide".
func (r *rig) sharedBy(name string, count int) (status group.Status) {
	r.Helper()
	r.until("the partitions are shared out", func() bool {
		status, _ = r.Groups.Status(name)
		owners := map[string]bool{}
		for _, p := range status.Partitions {
			owners[p.Owner] = true
		}
		return len(status.Members) == count && len(owners) == count && !owners[""]
	})
	return status
}

func TestMembersShareATopic(t *testing.T) {
	r := newRig(t)
	for _, balancer := range []kgo.GroupBalancer{kgo.RangeBalancer(), kgo.CooperativeStickyBalancer()} {
		name := balancer.ProtocolName()
		r.ok(r.Groups.Reset(name, "wide", hub.Start{}))
		first := r.consumer(name, "wide", kgo.Balancers(balancer))
		r.sharedBy(name, 1)
		second := r.consumer(name, "wide", kgo.Balancers(balancer))
		r.sharedBy(name, 2)
		r.is(r.Groups.Delete(name), hub.ErrConflict)
		r.is(errorOf(r.Groups.Join(name, group.JoinRequest{Topics: []string{"wide"}})), hub.ErrConflict)
		first.Close()
		r.sharedBy(name, 1)
		described := must(kadm.NewClient(second).DescribeGroups(r.ctx, name))[name]
		r.equal([]any{described.State, described.Protocol, len(described.AssignedPartitions()["wide"])}, []any{"Stable", name, 3})
		second.Close()
	}
}

func TestAGroupHasTheSameCheckpointsAtEveryDoor(t *testing.T) {
	r := newRig(t)
	r.ok(r.send(r.client(), "1 2 3 4"))
	c := r.consumer("g", "a")
	r.ok(c.CommitRecords(r.ctx, r.poll(c, 1)...))
	c.Close()
	r.restart()
	r.equal(must(r.Groups.Status("g")).Lag, int64(3))

	a := must(r.Groups.Join("g", group.JoinRequest{Topics: []string{"a"}}))
	a.Partitions[0].Offset++
	r.ok(r.Groups.CommitOffsets("g", a.Member, a.Generation, a.Partitions))
	admin := kadm.NewClient(r.client())
	r.equal(must(admin.Lag(r.ctx, "g"))["g"].Lag["a"][0].Member.MemberID, a.Member)
	r.is(errorOf(admin.DeleteGroup(r.ctx, "g")), kerr.NonEmptyGroup)
	r.ok(r.Groups.Leave("g", a.Member))

	c = r.consumer("g", "a")
	r.receives(c, "3 4")
	c.Close()
	r.equal(must(admin.ListGroups(r.ctx)).Groups(), []string{"g"})
	must(admin.DeleteGroup(r.ctx, "g"))
	r.restart()
	r.is(errorOf(r.Groups.Status("g")), group.ErrNoGroup)
}

func TestAStaticMemberRestartsWithNoRebalance(t *testing.T) {
	r := newRig(t)
	r.ok(r.Groups.Reset("g", "wide", hub.Start{}))
	eager := kgo.Balancers(kgo.RangeBalancer())
	other := r.consumer("g", "wide", eager, kgo.InstanceID("other"))
	r.sharedBy("g", 1)
	static := r.consumer("g", "wide", eager, kgo.InstanceID("one"))
	before := r.sharedBy("g", 2)
	old, generation := static.GroupMetadata()
	static.Close()

	static = r.consumer("g", "wide", eager, kgo.InstanceID("one"))
	r.until("it has joined", func() bool { id, _ := static.GroupMetadata(); return id != "" })
	r.equal(r.sharedBy("g", 2).Generation, before.Generation)
	zombie := &kmsg.HeartbeatRequest{Version: 3, Group: "g", MemberID: old, InstanceID: new("one"), Generation: generation}
	r.code(ask[*kmsg.HeartbeatResponse](r.dial(), zombie).ErrorCode, kerr.FencedInstanceID)
	static.Close()
	other.Close()
}

func TestAGroupGoesOnWithoutThoseWhoFallSilent(t *testing.T) {
	r := newRig(t)
	join := func(protocol string) *kmsg.JoinGroupRequest {
		return &kmsg.JoinGroupRequest{
			Version: 3, Group: "g", SessionTimeoutMillis: 100_000, RebalanceTimeoutMillis: 300_000,
			ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: protocol}},
		}
	}
	w := r.dial()
	beat := func(m *kmsg.JoinGroupResponse, generation int32) int16 {
		return ask[*kmsg.HeartbeatResponse](w, &kmsg.HeartbeatRequest{Group: "g", MemberID: m.MemberID, Generation: generation}).ErrorCode
	}
	stubborn := ask[*kmsg.JoinGroupResponse](w, join("p"))
	r.code(ask[*kmsg.JoinGroupResponse](w, join("q")).ErrorCode, kerr.InconsistentGroupProtocol)
	r.code(beat(stubborn, 2), kerr.IllegalGeneration)

	waiting := r.dial()
	must(waiting.Write(framed(join("p"))))
	r.until("the group rebalances", func() bool { return beat(stubborn, 1) == kerr.RebalanceInProgress.Code })
	for range 3 { // it heartbeats, and never joins again
		r.pass(90 * time.Second)
		r.code(beat(stubborn, 1), kerr.RebalanceInProgress)
	}
	r.pass(30 * time.Second)
	heir := answer[*kmsg.JoinGroupResponse](waiting, join("p"))
	r.equal([]any{heir.Generation, heir.LeaderID, len(heir.Members)}, []any{int32(2), heir.MemberID, 1})
	r.code(beat(stubborn, 1), kerr.UnknownMemberID)
	r.pass(100 * time.Second)
	r.code(beat(heir, 2), kerr.UnknownMemberID)
}

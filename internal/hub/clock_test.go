package hub_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/hub"
	"github.com/weir/weir/internal/hub/group"
	. "github.com/weir/weir/internal/hub/hubtest"
	"github.com/weir/weir/internal/hub/queue"
	"github.com/weir/weir/internal/hub/txn"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/log/logtest"
)

const day, year = 24 * time.Hour, 365 * 24 * time.Hour

func newJumpingRig(t *testing.T, topics ...log.TopicConfig) (*Rig, *logtest.WallClock) {
	wall := logtest.NewWallClock()
	r := &Rig{T: t, Dir: t.TempDir(), Now: wall.Now}
	r.Start(topics)
	return r, wall
}

func weekly() log.TopicConfig { return log.TopicConfig{Name: "a", Partitions: 1, Retention: 7 * day} }

// eachJump runs a test for jumps both ways, which come while the hub runs, before a restart, or while it is down.
func eachJump(t *testing.T, topic log.TopicConfig, test func(r *Rig, wall *logtest.WallClock, jump func())) {
	for _, by := range []time.Duration{year, -year} {
		for _, when := range []string{"running", "before a restart", "down"} {
			t.Run(fmt.Sprint(by/day*day, " ", when), func(t *testing.T) {
				t.Parallel()
				r, wall := newJumpingRig(t, topic)
				test(r, wall, func() {
					if when == "down" {
						r.OK(r.Hub.Close())
					}
					if wall.Jump(by); when != "down" {
						r.Sweep()
					}
					if when != "running" {
						r.Restart()
					}
				})
			})
		}
	}
}

func TestAJumpOfTheClockNeitherHastensNorDelaysRetention(t *testing.T) {
	eachJump(t, weekly(), func(r *Rig, wall *logtest.WallClock, jump func()) {
		r.Send("a", "1")
		wall.Pass(day)
		r.Send("a", "2")
		jump()
		wall.Pass(day)
		r.Send("a", "3")
		wall.Pass(5*day - time.Second)
		for _, want := range []string{"1 2 3", "2 3", "3", ""} {
			r.Sweep()
			r.Holds("a", want)
			wall.Pass(day)
		}
	})
}

func TestLocksKeysTransactionsAndTombstonesLastTheirTimeAcrossAJump(t *testing.T) {
	eachJump(t, Plain("a", 1), func(r *Rig, wall *logtest.WallClock, jump func()) {
		r.OK(r.Declare(log.TopicConfig{Name: "table", Partitions: 1, Compact: true}))
		r.Send("table", "k=1 k=")
		r.SetQueue(queue.Config{Lock: time.Minute})
		repeated := func() bool {
			return Must(r.PublishWith("a", Parse("1"), hub.PublishOptions{IdempotencyKey: "once"})).Duplicate
		}
		repeated()
		receipts := r.Receives(1, "1")
		who := txn.Client{Name: "t", Producer: log.Producer{ID: log.NoProducer}, MaySend: Anyone, MayRead: Anyone}
		who.Producer = Must(r.Transactions.InitProducer(who, time.Minute))
		r.OK(r.Transactions.AddPartitions(who, []log.Position{At(0, 0)}))

		jump()
		wall.Pass(59 * time.Second)
		r.Sweep()
		r.Receives(1, "")
		r.OK(r.Transactions.AddPartitions(who, nil))
		until, lost, err := r.Queue().Renew(receipts)
		r.Equal([]any{time.Duration(until - event.TimeOf(wall.Now())).Round(time.Second), len(lost), err}, []any{time.Minute, 0, nil})

		wall.Pass(61 * time.Second)
		r.Sweep()
		r.Receives(1, "1")
		r.Is(r.Transactions.AddPartitions(who, nil), log.ErrFenced)
		r.Equal(repeated(), true)
		r.Holds("table", "k=")

		wall.Pass(day)
		r.Sweep()
		r.Equal(repeated(), false)
		r.Holds("table", "")
	})
}

func TestAMemberKeepsItsSessionAcrossAJump(t *testing.T) {
	r, wall := newJumpingRig(t, Plain("a", 1))
	member := r.Join("a")
	wall.Jump(year)
	r.Sweep()
	r.Beat(member)
	wall.Jump(-2 * year)
	wall.Pass(time.Hour)
	r.Is(ErrorOf(r.Groups.Heartbeat("g", member.Member)), group.ErrNoMember)
}

// arrivesOff checks how far from the wall clock the next event's arrival is.
func arrivesOff(r *Rig, by time.Duration) {
	r.T.Helper()
	r.Equal(time.Duration(r.Send("a", "x").Arrived-event.TimeOf(r.Now())).Round(time.Second), by)
}

func TestArrivalIgnoresAnUnlikelyJumpThatIsSoonCorrected(t *testing.T) {
	r, wall := newJumpingRig(t, weekly())
	arrivesOff(r, 0)
	for _, by := range []time.Duration{year, -year} {
		wall.Jump(by)
		arrivesOff(r, -by)
		wall.Pass(hub.Probation / 2)
		r.Restart()
		arrivesOff(r, -by)
		wall.Jump(-by)
		arrivesOff(r, 0)
	}
}

func TestArrivalIsNotStuckInTheFutureOnceTheClockIsCorrected(t *testing.T) {
	for name, misled := range map[string]func(*Rig, *logtest.WallClock){
		"the wrong time lasts":     func(r *Rig, wall *logtest.WallClock) { r.Sweep(); wall.Pass(hub.Probation) },
		"it is there at the start": func(r *Rig, _ *logtest.WallClock) { r.Restart() },
	} {
		t.Run(name, func(t *testing.T) {
			r, wall := newJumpingRig(t, weekly())
			r.Send("a", "before")
			wall.Jump(year)
			misled(r, wall)
			arrivesOff(r, 0)
			wall.Pass(time.Minute)
			wall.Jump(-year)
			arrivesOff(r, 0)
			wall.Pass(time.Minute)
			since := r.Send("a", "after").Arrived
			r.Restart()
			r.Sweep()
			r.Holds("a", "before x x after")
			r.Equal(Must(r.OffsetAt("a", 0, since)), int64(3))
		})
	}
}

func TestArrivalComesBackFromAClockThatWasWrongFromTheFirst(t *testing.T) {
	r, wall := newJumpingRig(t, weekly())
	arrivesOff(r, 0)
	wall.Jump(-year)
	arrivesOff(r, year)
	wall.Pass(hub.Probation)
	arrivesOff(r, 0)
}

func TestTimeWhileWeirIsDownCountsForRetention(t *testing.T) {
	r, wall := newJumpingRig(t, weekly())
	r.Send("a", "1")
	r.OK(r.Hub.Close())
	wall.Pass(hub.LongestAbsence)
	r.Restart()
	r.Sweep()
	r.Holds("a", "")
}

func TestAmongLikelyJumpsArrivalNeverGoesBackAndATimeFindsItsOffset(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	r, wall := newJumpingRig(t, Plain("a", 1))
	var arrivals []event.Time
	for i := range 200 {
		wall.Pass(time.Duration(dice.IntN(3)) * time.Minute)
		if dice.IntN(5) == 0 {
			wall.Jump(time.Duration(dice.IntN(21)-10) * time.Minute)
		}
		if i%70 == 69 {
			r.Restart()
		}
		arrivals = append(arrivals, r.Send("a", "x").Arrived)
		r.Equal(arrivals[i] >= arrivals[max(i-1, 0)], true)
	}
	for _, arrived := range arrivals {
		for _, at := range []event.Time{arrived - 1, arrived, arrived + 1, arrived.Add(time.Second)} {
			want := 0
			for want < len(arrivals) && arrivals[want] < at {
				want++
			}
			r.Equal(Must(r.OffsetAt("a", 0, at)), int64(want))
		}
	}
}

func TestABackupKeepsAgesAcrossAJump(t *testing.T) {
	r, wall := newJumpingRig(t, weekly())
	r.Sweep()
	wall.Jump(-year)
	r.Sweep()
	wall.Pass(day)
	r.Send("a", "1")
	r.Restore(r.BackUp(""))
	for _, want := range []string{"1", ""} {
		wall.Pass(4 * day)
		r.Sweep()
		r.Holds("a", want)
	}
}

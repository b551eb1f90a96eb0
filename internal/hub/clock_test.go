package hub

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/log/logtest"
)

const day, year = 24 * time.Hour, 365 * 24 * time.Hour

func newJumpingRig(t *testing.T, topics ...log.TopicConfig) (*rig, *logtest.WallClock) {
	wall := logtest.NewWallClock()
	r := &rig{t: t, dir: t.TempDir(), now: wall.Now}
	r.start(topics)
	return r, wall
}

func weekly() log.TopicConfig { return log.TopicConfig{Name: "a", Partitions: 1, Retention: 7 * day} }

// eachJump runs a test for jumps both ways, which come while the hub runs, before a restart, or while it is down.
func eachJump(t *testing.T, topic log.TopicConfig, test func(r *rig, wall *logtest.WallClock, jump func())) {
	for _, by := range []time.Duration{year, -year} {
		for _, when := range []string{"running", "before a restart", "down"} {
			t.Run(fmt.Sprint(by/day*day, " ", when), func(t *testing.T) {
				t.Parallel()
				r, wall := newJumpingRig(t, topic)
				test(r, wall, func() {
					if when == "down" {
						r.ok(r.hub.Close())
					}
					if wall.Jump(by); when != "down" {
						r.sweep()
					}
					if when != "running" {
						r.restart()
					}
				})
			})
		}
	}
}

func TestAJumpOfTheClockNeitherHastensNorDelaysRetention(t *testing.T) {
	eachJump(t, weekly(), func(r *rig, wall *logtest.WallClock, jump func()) {
		r.send("a", "1")
		wall.Pass(day)
		r.send("a", "2")
		jump()
		wall.Pass(day)
		r.send("a", "3")
		wall.Pass(5*day - time.Second)
		for _, want := range []string{"1 2 3", "2 3", "3", ""} {
			r.sweep()
			r.holds("a", want)
			wall.Pass(day)
		}
	})
}

func TestLocksKeysTransactionsAndTombstonesLastTheirTimeAcrossAJump(t *testing.T) {
	eachJump(t, plain("a", 1), func(r *rig, wall *logtest.WallClock, jump func()) {
		r.ok(r.Declare(log.TopicConfig{Name: "table", Partitions: 1, Compact: true}))
		r.send("table", "k=1 k=")
		r.setQueue(QueueConfig{Lock: time.Minute})
		repeated := func() bool {
			return must(r.PublishWith("a", parse("1"), PublishOptions{IdempotencyKey: "once"})).Duplicate
		}
		repeated()
		receipts := r.receives(1, "1")
		who := Transactor{Name: "t", Producer: log.Producer{ID: log.NoProducer}, MaySend: anyone, MayRead: anyone}
		who.Producer = must(r.ClaimTransactor(who, time.Minute))
		r.ok(r.Enlist(who, []log.Position{at(0, 0)}))

		jump()
		wall.Pass(59 * time.Second)
		r.sweep()
		r.receives(1, "")
		r.ok(r.Enlist(who, nil))
		until, lost, err := r.queue().Renew(receipts)
		r.equal([]any{time.Duration(until - event.TimeOf(wall.Now())).Round(time.Second), len(lost), err}, []any{time.Minute, 0, nil})

		wall.Pass(61 * time.Second)
		r.sweep()
		r.receives(1, "1")
		r.is(r.Enlist(who, nil), log.ErrFenced)
		r.equal(repeated(), true)
		r.holds("table", "k=")

		wall.Pass(day)
		r.sweep()
		r.equal(repeated(), false)
		r.holds("table", "")
	})
}

func TestAMemberKeepsItsSessionAcrossAJump(t *testing.T) {
	r, wall := newJumpingRig(t, plain("a", 1))
	member := r.join("a")
	wall.Jump(year)
	r.sweep()
	r.beat(member)
	wall.Jump(-2 * year)
	wall.Pass(time.Hour)
	r.is(errorOf(r.Heartbeat("g", member.Member)), ErrNoMember)
}

// arrivesOff checks how far from the wall clock the next event's arrival is.
func (r *rig) arrivesOff(by time.Duration) {
	r.t.Helper()
	r.equal(time.Duration(r.send("a", "x").Arrived-event.TimeOf(r.now())).Round(time.Second), by)
}

func TestArrivalIgnoresAnUnlikelyJumpThatIsSoonCorrected(t *testing.T) {
	r, wall := newJumpingRig(t, weekly())
	r.arrivesOff(0)
	for _, by := range []time.Duration{year, -year} {
		wall.Jump(by)
		r.arrivesOff(-by)
		wall.Pass(probation / 2)
		r.restart()
		r.arrivesOff(-by)
		wall.Jump(-by)
		r.arrivesOff(0)
	}
}

func TestArrivalIsNotStuckInTheFutureOnceTheClockIsCorrected(t *testing.T) {
	for name, misled := range map[string]func(*rig, *logtest.WallClock){
		"the wrong time lasts":     func(r *rig, wall *logtest.WallClock) { r.sweep(); wall.Pass(probation) },
		"it is there at the start": func(r *rig, _ *logtest.WallClock) { r.restart() },
	} {
		t.Run(name, func(t *testing.T) {
			r, wall := newJumpingRig(t, weekly())
			r.send("a", "before")
			wall.Jump(year)
			misled(r, wall)
			r.arrivesOff(0)
			wall.Pass(time.Minute)
			wall.Jump(-year)
			r.arrivesOff(0)
			wall.Pass(time.Minute)
			since := r.send("a", "after").Arrived
			r.restart()
			r.sweep()
			r.holds("a", "before x x after")
			r.equal(must(r.OffsetAt("a", 0, since)), int64(3))
		})
	}
}

func TestArrivalComesBackFromAClockThatWasWrongFromTheFirst(t *testing.T) {
	r, wall := newJumpingRig(t, weekly())
	r.arrivesOff(0)
	wall.Jump(-year)
	r.arrivesOff(year)
	wall.Pass(probation)
	r.arrivesOff(0)
}

func TestTimeWhileWeirIsDownCountsForRetention(t *testing.T) {
	r, wall := newJumpingRig(t, weekly())
	r.send("a", "1")
	r.ok(r.hub.Close())
	wall.Pass(longestAbsence)
	r.restart()
	r.sweep()
	r.holds("a", "")
}

func TestAmongLikelyJumpsArrivalNeverGoesBackAndATimeFindsItsOffset(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	r, wall := newJumpingRig(t, plain("a", 1))
	var arrivals []event.Time
	for i := range 200 {
		wall.Pass(time.Duration(dice.IntN(3)) * time.Minute)
		if dice.IntN(5) == 0 {
			wall.Jump(time.Duration(dice.IntN(21)-10) * time.Minute)
		}
		if i%70 == 69 {
			r.restart()
		}
		arrivals = append(arrivals, r.send("a", "x").Arrived)
		r.equal(arrivals[i] >= arrivals[max(i-1, 0)], true)
	}
	for _, arrived := range arrivals {
		for _, at := range []event.Time{arrived - 1, arrived, arrived + 1, arrived.Add(time.Second)} {
			want := 0
			for want < len(arrivals) && arrivals[want] < at {
				want++
			}
			r.equal(must(r.OffsetAt("a", 0, at)), int64(want))
		}
	}
}

func TestABackupKeepsAgesAcrossAJump(t *testing.T) {
	r, wall := newJumpingRig(t, weekly())
	r.sweep()
	wall.Jump(-year)
	r.sweep()
	wall.Pass(day)
	r.send("a", "1")
	r.restore(r.backUp(""))
	for _, want := range []string{"1", ""} {
		wall.Pass(4 * day)
		r.sweep()
		r.holds("a", want)
	}
}

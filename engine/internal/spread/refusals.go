package spread

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/log"
	"github.com/weir/weir/internal/status"
)

// lanePatience is how long a lane may keep failing before requests to its pipeline are
// refused. Lanes fail for a while whenever processes or brokers come and go.
const lanePatience = 20 * time.Second

// refusalNote says why a part cannot meet the requests that were made before the note's stamp.
func refusalNote(part string) string { return "refusal/" + part }

// refusal is the error for a request that has been refused, or nil.
func (env Env) refusal(role status.Role, part string, request int64) error {
	if cause, stamp := env.Cluster.Posted(refusalNote(part)); stamp > request {
		return fmt.Errorf("%s %s: %s", role, part, cause)
	}
	return nil
}

// refuseRequests tells those who wait for a part, in whichever process, that it keeps failing in this one.
func (c *Crew) refuseRequests(ctx context.Context) {
	since := map[string]time.Time{}
	_ = await(ctx, nil, func() (bool, error) {
		now, stuckSince := c.env.Now(), map[string]time.Time{}
		for part, cause := range c.stuck() {
			stuckSince[part] = now
			if earlier, ok := since[part]; ok {
				stuckSince[part] = earlier
			}
			mayPass := slices.Contains(c.plan.PipelineNames(), part) && now.Sub(stuckSince[part]) < lanePatience
			request, _ := lastRequest(c.env.Cluster, part)
			if _, refused := c.env.Cluster.Posted(refusalNote(part)); request > refused && !mayPass {
				_, _ = c.env.Cluster.Post(ctx, refusalNote(part), []byte(cause.Error())) // or at the next look
			}
		}
		since = stuckSince
		return false, nil
	})
}

// stuck has the cause for each part that keeps failing here, though the brokers can be reached.
func (c *Crew) stuck() map[string]error {
	c.mu.Lock()
	defer c.mu.Unlock()
	causes := map[string]error{}
	for at, d := range c.duties {
		if cause := d.Stuck(); cause != nil && !errors.Is(cause, log.ErrUnreachable) {
			causes[c.offers[at.topic].part] = cause
		}
	}
	return causes
}

package client

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/segmentio/encoding/json"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/service/api"
	"github.com/weir/weir/internal/status"
)

var errCutOff = errors.New("the hub went away before it had finished")

// Consume implements [api.Reader]. A read that is cut off is [api.Unavailable]; see [api.Bookmark].
func (c *Client) Consume(ctx context.Context, r api.Consume, to api.Consumer) error {
	query := url.Values{
		"from": {r.From}, "follow": {strconv.FormatBool(r.Follow)},
		"before": {strconv.FormatUint(r.Before, 10)},
	}
	for _, partition := range r.Partitions {
		query.Add("partition", fmt.Sprint(partition))
	}
	response, err := c.send(ctx, request{method: http.MethodGet, path: topicPath(r.Topic) + "/events", query: query})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	from, ok := api.ParseCursor(response.Header.Get(api.CursorHeader))
	before, err := strconv.ParseUint(response.Header.Get(api.BeforeHeader), 10, 64)
	if !ok || err != nil {
		return errors.New("the hub did not say where the read starts")
	}
	to.Started(from, before)
	err = readStream(ctx, response.Body, to.Events, func(control api.Control) error {
		to.Notice(control.Notice)
		return nil
	})
	if errors.Is(err, errCutOff) {
		return api.Errorf(api.Unavailable, "%v", err)
	}
	return err
}

// State implements [api.Pipelines].
func (c *Client) State(ctx context.Context, pipeline string, key *string, yield func(row []byte) error) error {
	r := request{method: http.MethodGet, path: pipelinePath(pipeline) + "/state"}
	if key != nil {
		r.query = url.Values{"key": {*key}}
	}
	response, err := c.send(ctx, r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	noEvents := func([]event.Event) error { return errors.New("the hub sent events in place of state") }
	return readStream(ctx, response.Body, noEvents, func(control api.Control) error { return yield(control.Row) })
}

// Replay implements [api.Pipelines].
func (c *Client) Replay(ctx context.Context, r api.Replay, to api.ReplayHandler) (counts status.Counts, err error) {
	response, err := c.send(ctx, request{method: http.MethodPost, path: pipelinePath(r.Pipeline) + "/replay", json: r})
	if err != nil {
		return counts, err
	}
	defer response.Body.Close()
	err = readStream(ctx, response.Body, to.Rows, func(control api.Control) error {
		switch {
		case control.Difference != nil:
			return to.Difference(*control.Difference)
		case control.Progress != nil:
			to.Progress(*control.Progress)
		case control.Counts != nil:
			counts = *control.Counts
		default:
			to.Notice(control.Notice)
		}
		return nil
	})
	return counts, err
}

const (
	streamBuffer = 256 << 10
	streamBatch  = 1024 // events
)

// readStream hands over each whole line in order, the events in batches of what has come so far.
func readStream(
	ctx context.Context, body io.Reader, events func([]event.Event) error, controls func(api.Control) error,
) error {
	lines := bufio.NewReaderSize(body, streamBuffer)
	var batch []event.Event
	for {
		line, readErr := lines.ReadBytes('\n')
		isEvent := readErr == nil && bytes.HasPrefix(line, []byte(api.RecordStart))
		if isEvent {
			e, err := api.ParseRecord(line)
			if err != nil {
				return fmt.Errorf("reading the hub's answer: %w", err)
			}
			batch = append(batch, e)
		}
		batchEnds := !isEvent || lines.Buffered() == 0 || len(batch) == streamBatch
		if batchEnds && len(batch) > 0 {
			if err := events(batch); err != nil {
				return err
			}
			batch = batch[:0]
		}
		switch {
		case errors.Is(readErr, io.EOF) && len(line) == 0:
			return nil
		case readErr != nil:
			return orCanceled(ctx, errCutOff)
		case !isEvent:
			if err := readControl(line, controls); err != nil {
				return err
			}
		}
	}
}

func readControl(line []byte, take func(api.Control) error) error {
	var control api.Control
	if err := json.Unmarshal(line, &control); err != nil {
		return fmt.Errorf("reading the hub's answer: %w", err)
	}
	if control.Error != nil {
		return control.Error
	}
	return take(control)
}

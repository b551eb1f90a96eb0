package expect

import (
	"slices"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/plan"
)

// aspects is what is compared beside bodies: all that any row of an expectation
// names. It is the same for all its rows, so that they can be paired in any order.
type aspects struct {
	key     bool
	headers []string
}

func aspectsOf(want plan.TestEvents) aspects {
	a := aspects{key: want.Keyed}
	for _, e := range want.Events {
		for _, header := range e.Headers {
			a.headers = append(a.headers, header.Name)
		}
	}
	slices.Sort(a.headers)
	a.headers = slices.Compact(a.headers)
	return a
}

// of gives e as a test writes it, with $key and $headers among its fields.
func (a aspects) of(e event.Event) event.Value {
	var members []event.Member
	if a.key {
		key := event.Member{Name: "$key"}
		if e.Key != nil {
			key.Value = event.String(string(e.Key))
		}
		members = append(members, key)
	}
	if len(a.headers) > 0 {
		var headers []event.Member
		for _, header := range e.Headers {
			if _, named := slices.BinarySearch(a.headers, header.Name); named {
				headers = append(headers, event.Member{Name: header.Name, Value: event.String(string(header.Value))})
			}
		}
		members = append(members, event.Member{Name: "$headers", Value: event.Object(headers...)})
	}
	body := valueOf(e.Body)
	switch {
	case members == nil:
		return body
	case body.Kind() != event.KindObject:
		members = append(members, event.Member{Name: "$body", Value: body})
	}
	for name, value := range body.Members() {
		members = append(members, event.Member{Name: name, Value: value})
	}
	return event.Object(members...)
}

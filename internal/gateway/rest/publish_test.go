package rest_test

import "testing"

func TestObjectsRunTogetherAndNaNArePublishedAsJSON(t *testing.T) {
	h := serve(t, file)
	h.ask("POST ~topics/in/events?partition=0", `{"a":NaN}{"a":2}`).is(201, `"count":2,`)
	h.ask("GET ~topics/in/events?from=earliest", "").is(200, `^.*"body":{"a":null}}\n.*"body":{"a":2}}\n$`)
}

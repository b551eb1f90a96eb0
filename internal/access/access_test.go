package access_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/engine/event"
	"github.com/weir/weir/internal/access"
	"github.com/weir/weir/internal/plan"
)

type settings map[string][]byte

func (s settings) Settings(prefix string) (map[string][]byte, error) {
	found := map[string][]byte{}
	for name, value := range s {
		if strings.HasPrefix(name, prefix) && len(value) > 0 {
			found[name] = value
		}
	}
	return found, nil
}

func (s settings) SetSetting(name string, value []byte) error { s[name] = value; return nil }

func expect(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func open(t *testing.T, name string, store settings, rules access.Rules) *access.Namespace {
	t.Helper()
	n, err := access.Open(name, store, time.Now)
	expect(t, err, nil)
	n.Configure(rules)
	return n
}

func ops(keys ...string) access.Rules {
	return access.Rules{Policies: []plan.Policy{{Name: "ops", Keys: keys, Manage: true}}}
}

func token(uri string) access.Credentials {
	return access.Credentials{Token: access.Sign(uri, "ops", "secret", time.Now().Add(time.Hour))}
}

func admit(t *testing.T, n *access.Namespace, c access.Credentials) *access.Grant {
	t.Helper()
	grant, err := access.NewGate(true, n).Admit(c)
	expect(t, err, nil)
	return grant
}

func send(g *access.Grant, count, size int) error {
	events := slices.Repeat([]event.Event{{Partition: -1, Body: make([]byte, size)}}, count)
	return g.Publish("hub", events, func() (bool, error) { return true, nil })
}

func TestTokensAreSignedAsByAzure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		upper := "sr=sb%3A%2F%2Flocalhost%2Fhub&sig=" + url.QueryEscape("gxXzHimBMRYOXmuzATKuDuLijMMee/IAf71QF705qWA=") + "&se=2000000000&skn=ops"
		lower := "skn=ops&se=2000000000&sig=NqqDNNzB2KHgDdiDpwqei0I5ubjIxtnuqRkPzt1kHms%3d&sr=amqp%3a%2f%2flocalhost%2fhub"
		if got := access.Sign("sb://localhost/hub", "ops", "secret", time.Unix(2_000_000_000, 0)); got != access.TokenPrefix+upper {
			t.Errorf("signed %s", got)
		}
		n := open(t, "default", settings{}, ops("newer", "secret"))
		for _, fields := range []string{upper, lower} {
			expect(t, admit(t, n, access.Credentials{Token: access.TokenPrefix + fields}).Allow(access.Send, "HUB"), nil)
			for _, edit := range [][2]string{{"hub", "hug"}, {"se=2", "se=3"}, {"skn=ops", "skn=other"}, {"sig=", "x="}} {
				_, err := access.NewGate(true, n).Admit(access.Credentials{Token: access.TokenPrefix + strings.Replace(fields, edit[0], edit[1], 1)})
				expect(t, err, access.ErrUnauthenticated)
			}
		}
	})
}

func TestATokenCoversWhatLiesUnderItsURI(t *testing.T) {
	n := open(t, "default", settings{}, ops("secret"))
	for uri, covered := range map[string][]string{
		"localhost":                          {"", "hub", "hub2", "hub/partitions/1"},
		"https://localhost:8080/":            {"", "hub", "hub2", "hub/partitions/1"},
		"sb://localhost/Hub/":                {"hub", "hub/partitions/1"},
		"https://localhost/hub/messages":     {"hub", "hub/partitions/1"},
		"amqps://localhost/hub/Partitions/1": {"hub/partitions/1"},
		"sb://localhost/hub/publishers/a":    {},
	} {
		for _, path := range []string{"", "hub", "hub2", "hub/partitions/1"} {
			err := admit(t, n, token(uri)).Allow(access.Listen, strings.FieldsFunc(path, func(r rune) bool { return r == '/' })...)
			if (err == nil) != slices.Contains(covered, path) {
				t.Errorf("%s on %q: %v", uri, path, err)
			}
		}
	}
}

func TestTheNamespaceFollowsFromHostOrKey(t *testing.T) {
	gate := access.NewGate(false, open(t, "a", settings{}, ops("secret", "of-a")), open(t, "b", settings{}, ops("secret")),
		open(t, "unguarded", settings{}, access.Rules{}), open(t, "public", settings{}, access.Rules{Anonymous: true}))
	viaText, err := access.ParseSecret(access.Connection{Host: "b.example:9093", Policy: "ops", Key: "secret", Topic: "hub"}.Text())
	expect(t, err, nil)
	for i, c := range []struct {
		access.Credentials
		want string
	}{
		{access.Credentials{Policy: "ops", Key: "of-a"}, "a"},
		{access.Credentials{Host: "B.example:80", Policy: "ops", Key: "secret"}, "b"},
		{access.Credentials{Host: "a.example", Namespace: "b", Policy: "ops", Key: "secret"}, "b"},
		{viaText, "b"},
		{token("sb://b.example/"), "b"},
		{access.Credentials{Host: "public"}, "public"},
		{access.Credentials{Host: "unguarded"}, ""},
		{access.Credentials{Policy: "ops", Key: "secret"}, ""},
		{access.Credentials{Host: "b", Policy: "ops", Key: "of-a"}, ""},
		{access.Credentials{Host: "a", Token: token("sb://b.example/").Token}, ""},
		{access.Credentials{}, ""},
	} {
		grant, err := gate.Admit(c.Credentials)
		if (err != nil) != (c.want == "") || err == nil && grant.Namespace() != c.want {
			t.Errorf("case %d: want %q, got the error %v", i, c.want, err)
		}
	}
}

func TestGrantsEndWithTheirKeyTokenOrPublisher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := settings{}
		n := open(t, "default", store, ops("secret", "old"))
		ends := make(chan error, 3)
		for _, c := range []access.Credentials{{Policy: "ops", Key: "old"}, token("sb://h/hub/publishers/truck"), token("sb://h")} {
			defer admit(t, n, c).Watch(func(cause error) { ends <- cause })()
		}
		n.Configure(ops("secret"))
		expect(t, <-ends, access.ErrUnauthenticated)
		expect(t, n.Revoke("Hub", "Truck"), nil)
		expect(t, <-ends, access.ErrRevoked)
		began := time.Now()
		if err := <-ends; time.Since(began) != time.Hour || !strings.Contains(err.Error(), "expired") {
			t.Errorf("after %s: %v", time.Since(began), err)
		}

		n = open(t, "default", store, ops("secret"))
		expect(t, n.Revoke("hub", "truck"), access.ErrConflict)
		_, err := admit(t, n, token("sb://h")).AsPublisher("hub", "TRUCK")
		expect(t, err, access.ErrRevoked)
		expect(t, n.Resume("hub", "truck"), nil)
		expect(t, send(admit(t, n, token("sb://h/hub/publishers/truck")), 1, 1), nil)
	})
}

func TestExcessPublishingIsToldWhenToRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := open(t, "default", settings{}, access.Rules{Units: 2})
		g := admit(t, n, access.Credentials{})
		waitOut := func(count, size int, want time.Duration) {
			t.Helper()
			throttled, ok := errors.AsType[*access.Throttled](send(g, count, size))
			if !ok || throttled.RetryAfter != want {
				t.Fatalf("got %v, want a wait of %s", throttled, want)
			}
			time.Sleep(want)
			expect(t, send(g, count, size), nil)
		}
		expect(t, g.Publish("hub", make([]event.Event, 2000), func() (bool, error) { return false, nil }), nil) // costs nothing
		expect(t, send(g, 2000, 0), nil)
		waitOut(1000, 0, 500*time.Millisecond)
		time.Sleep(time.Hour) // which saves up only a second's worth
		expect(t, send(g, 6, 1<<20), nil)
		waitOut(1, 1<<20, 2500*time.Millisecond)
		n.Configure(access.Rules{Units: 3})
		expect(t, send(g, 1, 1<<20), nil)
		if total := n.Usage().Total; total.Throttled != 2 || total.In != (access.Load{Events: 3008, Bytes: 8 << 20, Units: 3000 + 8*16}) {
			t.Errorf("metered %+v", total)
		}
	})
}

func TestReadingIsSlowedToTheQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began := admit(t, open(t, "default", settings{}, access.Rules{Units: 1}), access.Credentials{}), time.Now()
		for range 10 {
			g.Sent(access.Load{Bytes: 1 << 20})
			expect(t, g.Wait(context.Background()), nil)
		}
		if took := time.Since(began).Round(time.Millisecond); took != 4*time.Second {
			t.Errorf("10 MB took %s", took)
		}
	})
}

func TestMetersAreBoundedAndOutlastARestart(t *testing.T) {
	store := settings{}
	n := open(t, "default", store, access.Rules{})
	for i := range access.MaxMetered + 5 {
		g, err := admit(t, n, access.Credentials{}).AsPublisher("hub", fmt.Sprint(i))
		expect(t, err, nil)
		expect(t, send(g, 1, access.BillingUnit), nil)
	}
	expect(t, n.SaveUsage(), nil)
	meters := open(t, "default", store, access.Rules{}).Usage().Publishers
	if len(meters) != access.MaxMetered+1 || meters[access.Others].In.Events != 5 || meters["7"].In.Units != 2 {
		t.Errorf("%d meters, with %+v for one and %+v for the others", len(meters), meters["7"], meters[access.Others])
	}
}

func FuzzOnlyTheKeyGetsIn(f *testing.F) {
	f.Add(token("sb://h/hub/publishers/a").Token)
	f.Add("Endpoint=sb://h/;SharedAccessKeyName=ops;SharedAccessKey=secret")
	f.Fuzz(func(t *testing.T, text string) {
		c, _ := access.ParseSecret(text)
		_, err := access.NewGate(true, open(t, "default", settings{}, ops("a key that no input has"))).Admit(c)
		expect(t, err, access.ErrUnauthenticated)
	})
}

package secret

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"reflect"
	"strings"
	"testing"

	"github.com/weir/weir/engine/flow"
)

func TestSecretsAreTakenOutInEveryForm(t *testing.T) {
	for _, c := range []struct{ secret, text, want string }{
		{"postgres://me:p%40ss@db:5432/shop", "cannot reach postgres://me:p%40ss@db:5432/shop", "cannot reach postgres://db:5432"},
		{"postgres://me:p%40ss@db/shop", "me cannot use p@ss on shop", "me cannot use *** on shop"},
		{`amqp://me:a/"b@c@host`, `parse "amqp://me:a/\"b@c@host"`, `parse "amqp://host"`},
		{"https://host/x?sv=1&sig=a%2Fbc", "GET /y?sig=a%2Fbc", "GET /y?sig=***"},
		{"host=db password='two words'", "two words on db", "*** on db"},
		{"AccountName=a;AccountKey=c2VzYW1l==;", "key c2VzYW1l==", "key ***"},
		{"Bearer hunter2", "bad token hunter2", "bad token ***"},
		{"hunter2\n", "bad key hunter2", "bad key ***"},
		{"https://me:p%40ss@host/x", "bad login Basic bWU6cEBzcw==", "bad login Basic ***"},
		{"https://t0ken@host/x", "bad login Basic dDBrZW46", "bad login Basic ***"},
		{"https://me:hunter2@host/x?from=me@example.com", "bad password hunter2", "bad password ***"},
		{"", "nothing to hide", "nothing to hide"},
	} {
		settings := struct {
			Plain  string
			Nested *[]map[string]flow.Secret
			Absent *flow.Secret
		}{"db", &[]map[string]flow.Secret{{"a": flow.Secret(c.secret)}}, nil}
		if got := In(reflect.ValueOf(settings)).Text(c.text); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestErrorsAndLogsAreScrubbed(t *testing.T) {
	s := In(reflect.ValueOf(flow.Secret("hunter2")))
	cause := fmt.Errorf("hunter2: %w", io.EOF)
	if err := s.Error(cause); err.Error() != "***: EOF" || !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	var out strings.Builder
	s.Logger(slog.New(slog.NewTextHandler(&out, nil))).With("a", "hunter2").WithGroup("g").Warn("hunter2", "cause", cause, slog.Group("h", "b", "hunter2"))
	if strings.Count(out.String(), "***") != 4 {
		t.Fatal(out.String())
	}
}

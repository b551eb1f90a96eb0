package mqtt

import (
	"strings"
	"testing"
)

func TestOnlyAFilterThatAnotherCoversIsLeftOut(t *testing.T) {
	for given, want := range map[string]string{
		"a/b a/+ a/b":           "a/+",
		"a a/# a/+/c":           "a/#",
		"b a b":                 "b a",
		"a/+ a/#":               "a/#",
		"a/+ a a/b/c":           "a/+ a a/b/c",
		"a/+ +/b":               "a/+ +/b",
		"# $SYS/a $SYS/+":       "# $SYS/+",
		"$share/g/# $share/g/a": "$share/g/# $share/g/a",
	} {
		if got := strings.Join(widest(strings.Fields(given)), " "); got != want {
			t.Errorf("%s: got %s, want %s", given, got, want)
		}
	}
}

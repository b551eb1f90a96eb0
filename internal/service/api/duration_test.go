package api_test

import (
	"testing"
	"time"

	"github.com/weir/weir/internal/service/api"
)

func TestRequestsTakeTheDurationsOfAFileAndSeconds(t *testing.T) {
	for text, want := range map[string]time.Duration{"1d12h": 36 * time.Hour, "2w": 14 * 24 * time.Hour, "0": 0, "1.5": 1500 * time.Millisecond} {
		if got, err := api.ParseDuration(text); err != nil || got != want {
			t.Errorf("%s gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "-1s", "-1", "NaN", "1e30", "soon"} {
		if got, err := api.ParseDuration(text); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}

package log

import "testing"

func TestKafkaHashAgreesWithTheJavaClient(t *testing.T) {
	for key, want := range map[string]int32{
		"21": -973932308, "foobar": -790332482, "abc": 479470107,
		"a-little-bit-long-string": -985981536, "a-little-bit-longer-string": -1486304829,
	} {
		if got := int32(murmur2([]byte(key))); got != want {
			t.Errorf("murmur2(%q) = %d, want %d", key, got, want)
		}
		if got := HashKafka.Partition([]byte(key), 7); got != want&0x7fffffff%7 {
			t.Errorf("%q goes to partition %d", key, got)
		}
	}
}

func TestEventHubsHashAgreesWithAzure(t *testing.T) {
	for key, want := range map[string]int16{
		"7": -15263, "131": 30562, "7149583486996073602": 12977, "FWfAT": -22341,
		"sOdeEAsyQoEuEFPGerWO": -6503, "abcdefghijkl": -2373, "héllo": 17041, "": 0,
	} {
		if got := lookup3([]byte(key)); got != want {
			t.Errorf("lookup3(%q) = %d, want %d", key, got, want)
		}
	}
	if got := HashEventHubs.Partition([]byte("7"), 32); got != 31 {
		t.Errorf("a negative hash goes to partition %d, want 31", got)
	}
}

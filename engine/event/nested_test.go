package event

import "testing"

func TestAMemberIsReadAnewFromABufferThatIsUsedAgain(t *testing.T) {
	layout := NewLayout()
	device := layout.Read("device")
	id, row := device.Read("id"), layout.NewRow()
	e := &Event{Body: []byte(`{"device":{"id":0,"name":"x"}}`)}
	for want := range int64(3) {
		e.Body[len(`{"device":{"id":`)] = '0' + byte(want)
		row.Load(e)
		if object, _ := row.Get(device); row.Member(object, id).Int() != want {
			t.Errorf("%s gave %s", e.Body, row.Member(object, id))
		}
	}
	row.Set(device, Object(Member{"name", String("y")}))
	if object, _ := row.Get(device); !row.Member(object, id).IsNil() {
		t.Errorf("%s gave %s", object, row.Member(object, id))
	}
}

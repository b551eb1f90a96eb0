package records

import (
	"path/filepath"
	"testing"
)

func TestFoldersAreColumnsAndMarkersAreNot(t *testing.T) {
	type row struct {
		V int `parquet:"v"`
	}
	dir, one := filepath.Join(t.TempDir(), "job=7", "out", "year=2026"), string(packed(t, row{1}))
	write(t, dir, "_SUCCESS", "{}")
	write(t, dir, "_temporary/0/part.parquet", one)
	write(t, dir, "month=03/shop=12/part.parquet", one)
	write(t, dir, "month=10/shop=a%2Fb/v=2/part.parquet", one)
	write(t, dir, "month=11/shop="+hiveNull+"/part.parquet", one)
	write(t, dir, "month=12/shop=12/empty.parquet", "")
	var s store
	source := File(filepath.Join(dir, "**"), Options{Format: "parquet"})
	s.expect(t, source,
		`{"v":1,"year":2026,"month":3,"shop":"12"}`,
		`{"v":1,"year":2026,"month":10,"shop":"a/b"}`,
		`{"v":1,"year":2026,"month":11,"shop":null}`)
	s.expect(t, source)
}

func TestTextFilesGetOnlyTheFoldersThatAreNamed(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "Region=eu/run=1/a.csv", "v\n1\n")
	write(t, dir, "Region=us/run=1/a.jsonl", "{ }\n{\"region\":\"own\"}\nnot json\n")
	source := File(filepath.Join(dir, "**"), Options{Fields: []string{"region"}})
	new(store).expect(t, source, `{"v":1,"region":"eu"}`, `{ "region":"us"}`, `{"region":"own"}`, "not json")
}

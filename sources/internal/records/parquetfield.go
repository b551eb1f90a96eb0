package records

import (
	"slices"

	"github.com/parquet-go/parquet-go"
	schema "github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/internal/jsonline"
)

// parquetCells has, for each leaf column, the values of a row that are yet to be written.
type parquetCells [][]parquet.Value

// parquetField writes one node of a schema as JSON.
//
// Nesting is stored as two levels on each value. The next value of a field's
// first column speaks for the field: it is absent if the definition level is
// below its own, and has another item while the repetition level is its own.
// An absent field still has one value in each of its columns.
type parquetField struct {
	name                   []byte // as `"name":`
	repeated               bool
	definition, repetition int
	first, end             int    // its columns
	brackets               string // round its items, if it is repeated

	leaf    appendLeaf
	form    groupForm
	members []*parquetField
}

type groupForm uint8

const (
	objectForm  groupForm = iota
	wrapperForm           // it stands for its one member
	entryForm             // its members are the key and value of a map's entry
)

// newParquetField uses up its part of elements, and counts its columns.
func newParquetField(c *parquet.Column, elements *[]schema.SchemaElement, columns *int) *parquetField {
	f := &parquetField{
		name: append(jsonline.AppendString(nil, []byte(c.Name())), ':'), repeated: c.Repeated(), brackets: "[]",
		definition: c.MaxDefinitionLevel(), repetition: c.MaxRepetitionLevel(), first: *columns,
	}
	element := (*elements)[0]
	*elements = (*elements)[1:]
	if c.Leaf() {
		f.leaf = leafAppender(c.Type(), element)
		*columns++
	}
	for _, member := range c.Columns() {
		f.members = append(f.members, newParquetField(member, elements, columns))
	}
	f.end = *columns
	if len(f.members) == 1 && f.members[0].repeated && c.Type().LogicalType() != nil {
		inner, name := f.members[0], c.Columns()[0].Name()
		switch c.Type().LogicalType().Value.(type) {
		case *schema.ListType:
			// Under these two names, older writers put the element itself.
			f.form = wrapperForm
			if len(inner.members) == 1 && name != "array" && name != c.Name()+"_tuple" {
				inner.form = wrapperForm
			}
		case *schema.MapType:
			f.form = wrapperForm
			if len(inner.members) == 2 {
				inner.form, inner.brackets = entryForm, "{}"
			}
		}
	}
	return f
}

func (f *parquetField) append(dst []byte, cells parquetCells) []byte {
	if f.first == f.end {
		return append(dst, "null"...)
	}
	if cells[f.first][0].DefinitionLevel() < f.definition {
		for column := f.first; column < f.end; column++ {
			cells[column] = cells[column][1:]
		}
		if f.repeated {
			return append(dst, f.brackets...)
		}
		return append(dst, "null"...)
	}
	if !f.repeated {
		return f.appendPresent(dst, cells)
	}
	dst = f.appendPresent(append(dst, f.brackets[0]), cells)
	for len(cells[f.first]) > 0 && cells[f.first][0].RepetitionLevel() == f.repetition {
		dst = f.appendPresent(append(dst, ','), cells)
	}
	return append(dst, f.brackets[1])
}

func (f *parquetField) appendPresent(dst []byte, cells parquetCells) []byte {
	switch {
	case f.leaf != nil:
		dst = f.leaf(dst, cells[f.first][0])
		cells[f.first] = cells[f.first][1:]
		return dst
	case f.form == wrapperForm:
		return f.members[0].append(dst, cells)
	case f.form == entryForm:
		start := len(dst)
		dst = f.members[0].append(dst, cells)
		if dst[start] != '"' {
			dst = jsonline.AppendString(dst[:start], slices.Clone(dst[start:]))
		}
		return f.members[1].append(append(dst, ':'), cells)
	}
	dst = append(dst, '{')
	for i, member := range f.members {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = member.append(append(dst, member.name...), cells)
	}
	return append(dst, '}')
}

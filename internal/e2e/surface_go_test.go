package e2e

import (
	"go/types"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// promisedPackages are those of the Go API. The other top-level ones export only what their neighbours need.
var promisedPackages = []string{".", "./engine/event", "./engine/flow"}

func (s *surface) goAPI(t *testing.T) {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedTypes, Context: t.Context()}, promisedPackages...)
	must(t, err)
	if packages.PrintErrors(loaded) > 0 {
		t.FailNow()
	}
	for _, p := range loaded {
		s.add("package %s", p.Types.Path())
		for _, name := range p.Types.Scope().Names() {
			if object := p.Types.Scope().Lookup(name); object.Exported() {
				s.declaration(p.Types.Name()+"."+name, object)
			}
		}
	}
}

func (s *surface) declaration(name string, object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		s.add("%s const %s = %s", name, typeText(object.Type()), object.Val().ExactString())
	case *types.Var:
		s.add("%s var %s", name, typeText(object.Type()))
	case *types.Func:
		s.add("%s%s %s", name, typeParameters(object.Signature().TypeParams()), typeText(object.Type()))
	case *types.TypeName:
		if named, ok := object.Type().(*types.Named); ok {
			s.namedType(name, named)
		} else {
			s.add("%s = %s", name, typeText(types.Unalias(object.Type())))
		}
	}
}

func (s *surface) namedType(name string, named *types.Named) {
	shape := typeText(named.Underlying())
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		if shape = "struct"; types.Comparable(named) {
			s.add("%s is comparable", name)
		}
		for field := range underlying.Fields() {
			if field.Exported() {
				s.add("%s.%s field %s", name, field.Name(), typeText(field.Type()))
			}
		}
	case *types.Interface: // one more method breaks those who implement it, so one line names them all
		var methods []string
		for method := range underlying.Methods() {
			methods = append(methods, method.Name())
		}
		shape = "interface{" + strings.Join(methods, ", ") + "}"
	}
	s.add("%s%s %s", name, typeParameters(named.TypeParams()), shape)

	ofValue := types.NewMethodSet(named)
	for kind, set := range map[string]*types.MethodSet{"method": ofValue, "pointer method": types.NewMethodSet(types.NewPointer(named))} {
		for selection := range set.Methods() {
			if m := selection.Obj(); m.Exported() && (set == ofValue || ofValue.Lookup(m.Pkg(), m.Name()) == nil) {
				s.add("%s.%s %s %s", name, m.Name(), kind, typeText(m.Type()))
			}
		}
	}
}

func typeParameters(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	var all []string
	for parameter := range list.TypeParams() {
		all = append(all, parameter.String()+" "+typeText(parameter.Constraint()))
	}
	return "[" + strings.Join(all, ", ") + "]"
}

func typeText(t types.Type) string { return types.TypeString(unnamed(t), (*types.Package).Name) }

// unnamed takes the names off a function's parameters and results, as those may change.
func unnamed(t types.Type) types.Type {
	signature, ok := t.(*types.Signature)
	if !ok {
		return t
	}
	strip := func(tuple *types.Tuple) *types.Tuple {
		var bare []*types.Var
		for v := range tuple.Variables() {
			bare = append(bare, types.NewParam(0, nil, "", unnamed(v.Type())))
		}
		return types.NewTuple(bare...)
	}
	return types.NewSignatureType(nil, nil, nil, strip(signature.Params()), strip(signature.Results()), signature.Variadic())
}

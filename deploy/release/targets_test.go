package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// Cross-compiling takes minutes for each target. Checking the types of Weir's own code takes seconds.
func TestWeirIsWellTypedOnTheOtherSystems(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads all of the dependencies' source")
	}
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	for _, other := range []target{"darwin/arm64", "windows/amd64"} {
		loaded, err := packages.Load(&packages.Config{
			Mode: packages.LoadAllSyntax&^packages.NeedTypesInfo | packages.NeedModule, Dir: root, Env: other.goTool().Env,
			ParseFile: func(files *token.FileSet, path string, source []byte) (*ast.File, error) {
				parsed, err := parser.ParseFile(files, path, source, parser.SkipObjectResolution)
				if err == nil && !strings.HasPrefix(path, root+string(filepath.Separator)) {
					dropBodies(parsed)
				}
				return parsed, err
			},
		}, program)
		if err != nil {
			t.Fatal(err)
		}
		checked := 0
		for p := range packages.Postorder(loaded) {
			if p.Module != nil && p.Module.Main {
				checked++
				for _, mistake := range p.Errors {
					t.Errorf("%s: %v", other, mistake)
				}
			}
		}
		if checked < 2 {
			t.Errorf("%s: checked only %d packages", other, checked)
		}
	}
}

func dropBodies(parsed *ast.File) {
	for _, declaration := range parsed.Decls {
		if function, ok := declaration.(*ast.FuncDecl); ok {
			function.Body = nil
		}
	}
}

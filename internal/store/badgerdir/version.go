package badgerdir

import (
	"fmt"
	"runtime/debug"
)

const badgerModule = "github.com/dgraph-io/badger/v4"

// checkedVersion is the Badger whose source this package was compared with. Before raising it, read what has changed in:
//
//	memtable.go, structs.go     the entries of both logs (logfile.go)
//	table/, manifest.go         tables, and the list of them (tablefile.go, check.go)
//	value.go, discard.go        opening and collecting value logs (repair.go, garbage.go)
//	db.go, at writeRequests     the steps of a write, and the lines logged between them (sync.go)
//	iterator.go                 the size of a value (reader.go)
const checkedVersion = "v4.9.6"

// checkVersion matters most in a program that embeds Weir, where any other dependency can raise Badger's version.
func checkVersion(build *debug.BuildInfo) error {
	for _, module := range build.Deps {
		if module.Path != badgerModule {
			continue
		}
		if module.Replace != nil {
			module = module.Replace
		}
		if module.Path != badgerModule || module.Version != checkedVersion {
			return fmt.Errorf("this program was built with %s %s, and Weir's store is safe only with Badger %s: "+
				"run `go mod edit -replace %s=%[4]s@%[3]s` and `go mod tidy`, and build again",
				module.Path, module.Version, checkedVersion, badgerModule)
		}
	}
	return nil
}

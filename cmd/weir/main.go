// Weir is an event hub and stream processor. Run weir --help for its commands.
package main

import "github.com/weir/weir"

func main() { weir.Main() }

// Package interop holds the tests that run the weir binary with other people's
// clients, servers and browsers, a folder for each kind. It is a module of its
// own, to keep them out of Weir's dependencies.
//
// The install scripts in .ci put them in place. A test whose program is absent
// skips, or fails if WEIR_NO_SKIP=1.
package interop

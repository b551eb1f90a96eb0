// Package interop holds the tests that run other people's clients against the
// weir binary. It is a module of its own, to keep them out of Weir's dependencies.
//
// .ci/kafka/install installs the clients. A test whose client is absent skips,
// or fails if WEIR_NO_SKIP=1. With -against-kafka the client tests use Apache
// Kafka as their broker, which tells a fault of Weir's from a fault of the test's.
package interop

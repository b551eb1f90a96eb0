// Package e2e tests the whole binary: its commands, its limits, kills, the
// stores of earlier formats, the recorded public names, and the manual.
package e2e

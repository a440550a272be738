// Package bench measures speed and memory, and prints each figure beside its baseline from the same run. Run it with
// `make bench`, or one row with `go test -tags bench -v -run NAME`. It reads /proc, so it needs Linux.
//
// A missed target is printed as such and fails nothing. A wrong result, such as a lost finding, fails the test.
package bench

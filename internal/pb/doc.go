// Package pb holds the protobuf contracts of Pennon: the records and commands
// of the replicated state, and the gRPC services between nodes.
//
// Records and commands are stored under their full message names. Never rename
// a message, and never reuse a field or enum number. Times are microseconds
// since the Unix epoch. `make generate` rebuilds the Go files.
package pb

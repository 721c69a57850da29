// Package filepb holds the protobuf messages of the Lance file format.
package filepb

//go:generate protoc -I ../../.. --plugin=../../../.tools/protoc-gen-go --go_out=../../.. --go_opt=paths=source_relative lance/internal/filepb/file.proto lance/internal/filepb/file2.proto lance/internal/filepb/encodings20.proto lance/internal/filepb/encodings21.proto

// Package tablepb holds the protobuf messages of the Lance table format. They
// declare only what this library uses; other fields survive as unknown fields.
package tablepb

//go:generate protoc -I ../../.. --plugin=../../../.tools/protoc-gen-go --go_out=../../.. --go_opt=paths=source_relative lance/internal/tablepb/table.proto lance/internal/tablepb/transaction.proto lance/internal/tablepb/rowids.proto

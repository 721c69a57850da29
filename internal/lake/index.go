package lake

import (
	"github.com/pennondb/pennon/internal/pb"
	"github.com/pennondb/pennon/lance"
)

// IndexSpec is the index that a change creates.
func IndexSpec(change *pb.IndexChange) lance.IndexSpec {
	return lance.IndexSpec{
		Name: change.Name, Column: change.Column, Type: lance.IndexType(change.Type), Metric: lance.Metric(change.Metric),
		Partitions: int(change.Partitions), SubVectors: int(change.SubVectors),
	}
}

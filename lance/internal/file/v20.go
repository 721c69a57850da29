package file

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pennondb/pennon/lance/internal/field"
	"github.com/pennondb/pennon/lance/internal/file/codec"
)

func (r *Reader) readV20(context.Context, *field.Node, []Range) (arrow.ArrayData, error) {
	return nil, codec.Unsupported("file format 2.0")
}

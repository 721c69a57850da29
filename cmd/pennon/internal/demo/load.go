package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/pennondb/pennon/cmd/pennon/internal/demo/fashion"
)

var itemSchema = arrow.NewSchema([]arrow.Field{
	{Name: "id", Type: arrow.PrimitiveTypes.Int64},
	{Name: "label", Type: arrow.PrimitiveTypes.Int32},
	{Name: "name", Type: arrow.BinaryTypes.String},
	{Name: "embedding", Type: arrow.FixedSizeListOf(fashion.Pixels, arrow.PrimitiveTypes.Float32)},
}, nil)

// arrowStream uses a photo's pixels as its embedding.
func arrowStream(items []fashion.Item) ([]byte, error) {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, itemSchema)
	defer builder.Release()
	embeddings := builder.Field(3).(*array.FixedSizeListBuilder)
	pixels := embeddings.ValueBuilder().(*array.Float32Builder)
	for _, item := range items {
		builder.Field(0).(*array.Int64Builder).Append(item.ID)
		builder.Field(1).(*array.Int32Builder).Append(item.Label)
		builder.Field(2).(*array.StringBuilder).Append(item.Name())
		embeddings.Append(true)
		for _, pixel := range item.Photo {
			pixels.Append(float32(pixel))
		}
	}
	batch := builder.NewRecordBatch()
	defer batch.Release()

	var stream bytes.Buffer
	writer := ipc.NewWriter(&stream, ipc.WithSchema(itemSchema))
	err := errors.Join(writer.Write(batch), writer.Close())
	return stream.Bytes(), err
}

func (t *tour) streamLoad(ctx context.Context, items []fashion.Item) error {
	body, err := arrowStream(items)
	if err != nil {
		return err
	}
	url := "http://" + t.cluster.Info().Frontends[0].HTTP + "/api/shop/items/_stream_load"
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.SetBasicAuth("root", "")
	request.Header.Set("format", "arrow")
	request.Header.Set("Expect", "100-continue") // a frontend redirects before it reads the body
	fmt.Fprintf(t.out, "\nPUT %s  (format: arrow, %.1f MB)\n", url, float64(len(body))/1e6)

	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var reply struct {
		Status, Message              string
		NumberLoadedRows, LoadTimeMs int
	}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		return fmt.Errorf("the load was answered with %s: %w", response.Status, err)
	}
	fmt.Fprintf(t.out, "Status: %s, NumberLoadedRows: %d, LoadTimeMs: %d\n", reply.Status, reply.NumberLoadedRows, reply.LoadTimeMs)
	if reply.Status != "Success" || reply.NumberLoadedRows != len(items) {
		return fmt.Errorf("%d of %d rows were loaded: %s", reply.NumberLoadedRows, len(items), reply.Message)
	}
	return nil
}

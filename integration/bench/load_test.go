//go:build bench && linux

package bench_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/pennondb/pennon/integration/internal/clustertest"
)

func streamLoad(address, table, format string, body io.Reader) error {
	request, err := http.NewRequest(http.MethodPut, "http://"+address+"/api/d/"+table+"/_stream_load", body)
	if err != nil {
		return err
	}
	request.SetBasicAuth("root", "")
	request.Header.Set("format", format)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if !bytes.Contains(reply, []byte(`"Success"`)) {
		err = errors.Join(err, errors.New(string(reply)))
	}
	return err
}

const (
	wideColumns  = " (id BIGINT, at BIGINT, body VARBINARY(1000))"
	wideRowBytes = 8 + 8 + 496
)

// writeWide writes an Arrow stream of rows with random bodies.
func writeWide(to io.Writer, rows int) error {
	schema := arrow.NewSchema([]arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int64}, {Name: "at", Type: arrow.PrimitiveTypes.Int64}, {Name: "body", Type: arrow.BinaryTypes.Binary}}, nil)
	writer, builder := ipc.NewWriter(to, ipc.WithSchema(schema)), array.NewRecordBuilder(memory.DefaultAllocator, schema)
	random, body := rand.NewChaCha8([32]byte{}), make([]byte, wideRowBytes-16)
	for id := range rows {
		_, _ = random.Read(body)
		builder.Field(0).(*array.Int64Builder).Append(int64(id))
		builder.Field(1).(*array.Int64Builder).Append(int64(id))
		if builder.Field(2).(*array.BinaryBuilder).Append(body); id%4096 == 4095 || id == rows-1 {
			if err := writer.Write(builder.NewRecordBatch()); err != nil {
				return err
			}
		}
	}
	return writer.Close()
}

func TestBulkLoad(t *testing.T) {
	const rows, megabytes = 1_000_000, 1_000_000 * wideRowBytes / 1e6
	var stream bytes.Buffer
	must(t, writeWide(&stream, rows))
	c, db := start(t, 3, 3)
	f, round := startFluss(t), 0
	compare("Bulk load of 512 MB to 3 replicas", "MB/s", *rounds, contender{"Pennon", func() float64 {
		round++
		table := fmt.Sprint("t", round)
		db.Exec("CREATE TABLE " + table + wideColumns + untiered)
		elapsed := timed(func() { must(t, streamLoad(c.Node("be1").HTTP, table, "arrow", bytes.NewReader(stream.Bytes()))) })
		clustertest.HoldsOnce(t, db, table, rows)
		return megabytes / elapsed
	}}, contender{"Fluss, which does not sync", func() float64 { return megabytes / f.load(rows) }}, contender{"three synced copies", func() float64 {
		dir := t.TempDir()
		return megabytes * rate(t, 3, 3, func(_, i int) error {
			file, err := os.Create(filepath.Join(dir, fmt.Sprint(i)))
			for part := range slices.Chunk(stream.Bytes(), 2<<20) {
				if err == nil {
					_, err = file.Write(part)
				}
			}
			return errors.Join(err, file.Sync(), file.Close())
		}) / 3
	}})
}

func TestLoadAndTierAtTenTimesTheRows(t *testing.T) {
	for _, rows := range []int{400_000, 4_000_000} {
		t.Run(fmt.Sprint(rows), func(t *testing.T) {
			c, db := start(t, 3, 3)
			db.Exec("CREATE TABLE t" + wideColumns + " DISTRIBUTED BY HASH(id) BUCKETS 4")
			body, writer := io.Pipe()
			go func() { writer.CloseWithError(writeWide(writer, rows)) }()
			loading := timed(func() { must(t, streamLoad(c.Node("fe1").HTTP, "t", "arrow", body)) })
			fmt.Printf("%d MB: load %.1f s, %s\n", rows*wideRowBytes/1e6, loading, peaks(t, c))
			tiering := timed(func() { db.Exec("ADMIN TIER TABLE t") })
			fmt.Printf("  then tier %.1f s, %s\n", tiering, peaks(t, c))
			db.Want(fmt.Sprintf("%d,%d", rows, rows*(rows-1)/2), "SELECT COUNT(*), SUM(id) FROM t$lake")
		})
	}
}

func TestPipelineAtTenTimesTheKeys(t *testing.T) {
	const rows = 4_000_000
	for _, keys := range []int{10_000, 100_000, 1_000_000} {
		t.Run(fmt.Sprint(keys), func(t *testing.T) {
			c, db := start(t, 3, 3)
			db.Exec("CREATE TABLE events (k BIGINT, v BIGINT, ts DATETIME)" + untiered)
			db.Exec("CREATE TABLE sums (k BIGINT, n BIGINT, total BIGINT)" + untiered)
			var text []byte
			random := rand.New(rand.NewPCG(1, 0))
			for i := range rows {
				text = fmt.Appendf(text, "%d\t%d\t2030-01-01 10:%02d:00\n", random.IntN(keys), i, i*2/rows)
			}
			must(t, streamLoad(c.Node("be1").HTTP, "events", "csv", bytes.NewReader(append(text, "0\t0\t2030-01-02 00:00:00\n"...))))
			heap := 0
			elapsed := timed(func() {
				db.Exec(`CREATE PIPELINE p PROPERTIES ("idle_timeout"="0s") AS FROM events |> PARTITION BY k ID 'by-key'
					|> WINDOW TUMBLE(ts, INTERVAL 1 MINUTE) AGGREGATE COUNT(*) AS n, SUM(v) AS total GROUP BY k ID 'sums' |> INSERT INTO sums`)
				for _, lag := range []string{"SHOW PIPELINES WHERE LagRows > 0", "SHOW OPERATORS FROM p WHERE StateBytes > 1000"} {
					eventually(t, func() error {
						for _, backend := range c.Info().Backends {
							heap = max(heap, statusMB(t, backend.PID, "RssAnon"))
						}
						return expect(db.Text(lag), "")
					})
				}
			})
			fmt.Printf("%d keys: %.0f rows/s, %s, or %d MB without mapped files\n", keys, rows/elapsed, peaks(t, c), heap)
			db.Want(fmt.Sprintf("%d,%d", rows, rows*(rows-1)/2), "SELECT SUM(n), SUM(total) FROM sums")
		})
	}
}

package bucket

import (
	"encoding/hex"
	"errors"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pennondb/pennon/internal/schema"
)

func column(t *testing.T, typeText string, value any) arrow.Array {
	t.Helper()
	typ, err := schema.ParseType(typeText)
	if err != nil {
		t.Fatal(err)
	}
	builder := schema.NewBuilder(schema.Schema{{Name: "k", Type: typ, Nullable: true}})
	if err := builder.Append([]any{value}); err != nil {
		t.Fatal(err)
	}
	return builder.Flush().Column(0)
}

// The hashes and buckets are those of Fluss's Java classes.
func TestAgreesWithFlussJava(t *testing.T) {
	for _, c := range []struct {
		typ    string
		value  any
		hash   uint32
		bucket int32
	}{
		{"INT", 1, 0xe8f30d16, 12},
		{"INT", 300, 0xbe915344, 5},
		{"INT", -1, 0x0008b8cf, 10},
		{"STRING", "a2", 0x8be0c34b, 14},
		{"STRING", "é", 0x24f8ff37, 6},
	} {
		keys := column(t, c.typ, c.value)
		got, err := Of([]arrow.Array{keys}, 16)
		if hash := hashKey(encoderOf(keys)(nil, 0)); err != nil || hash != c.hash || got[0] != c.bucket {
			t.Errorf("%v: hash %08x, bucket %v, %v; want %08x, %d", c.value, hash, got, err, c.hash, c.bucket)
		}
	}
}

// These are from the tests of Fluss's Rust client.
func TestAgreesWithFlussRust(t *testing.T) {
	for _, c := range []struct {
		key             string
		buckets, bucket int32
	}{{"\x00\x0a", 7, 1}, {"\x00\x0a\x0a\x0a", 12, 0}, {"2bb87d68-baf9-4e64-90f9-f80910419fa6", 16, 6}} {
		if got := scramble(hashKey([]byte(c.key))) % c.buckets; got != c.bucket {
			t.Errorf("%q: bucket %d, want %d", c.key, got, c.bucket)
		}
	}
	if hashKey(nil) != 0x087fcd5c || scramble(0) != 0x2362f9de || scramble(42) != 0x43a46e1d {
		t.Errorf("got %08x, %08x and %08x", hashKey(nil), scramble(0), scramble(42))
	}
}

func TestKeyEncodingNeverChanges(t *testing.T) {
	for _, c := range []struct {
		typ   string
		value any
		want  string
	}{
		{"BOOLEAN", true, "01"},
		{"TINYINT", -2, "fe"},
		{"SMALLINT", 258, "0201"},
		{"BIGINT", -1, "ffffffffffffffffff01"},
		{"FLOAT", 1, "0000803f"},
		{"DOUBLE", 1, "000000000000f03f"},
		{"VARBINARY", "\xff", "01ff"},
		{"DATE", "1970-01-03", "02"},
		{"DATETIME", "1970-01-01 00:00:00.002001", "02e807"},
		{"DECIMAL(10,2)", "3", "ac02"},
		{"DECIMAL(20,0)", 128, "020080"},
		{"DECIMAL(20,0)", -128, "0180"},
		{"DECIMAL(20,0)", 0, "0100"},
	} {
		typ, _ := schema.ParseType(c.typ)
		if got := hex.EncodeToString(encoderOf(column(t, c.typ, c.value))(nil, 0)); got != c.want || !CanKey(typ) {
			t.Errorf("%s %v: %s, want %s; CanKey is %v", c.typ, c.value, got, c.want, CanKey(typ))
		}
	}
}

func TestColumnsAreJoined(t *testing.T) {
	got, err := Of([]arrow.Array{column(t, "TINYINT", 0), column(t, "INT", 10)}, 7)
	if err != nil || got[0] != 1 {
		t.Errorf("got %v, %v; want the bucket of the bytes 00 0a, which is 1", got, err)
	}
}

func TestRefusals(t *testing.T) {
	if _, err := Of([]arrow.Array{column(t, "INT", nil)}, 4); !errors.Is(err, ErrNullKey) {
		t.Errorf("NULL key: %v", err)
	}
	_, err := Of([]arrow.Array{column(t, "VECTOR(1)", "[1]")}, 4)
	if !errors.Is(err, schema.ErrUnsupportedType) || CanKey(schema.Type{Kind: schema.Vector, Length: 1}) {
		t.Errorf("vector key: %v", err)
	}
}

// Package bucket sends rows to hash buckets as Apache Fluss's Java client does
// by default. Stored rows depend on it, so its results must never change.
package bucket

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/pennondb/pennon/internal/schema"
)

// ErrNullKey marks a row that has no bucket.
var ErrNullKey = errors.New("a column of the distribution key is NULL")

// CanKey reports whether a column of type t may be part of a distribution key.
func CanKey(t schema.Type) bool {
	k := t.Kind
	return k == schema.Boolean || k == schema.Varbinary || k.IsNumber() || k.IsText() || k.IsTime()
}

// Of returns the bucket of each row, given the columns of the distribution key.
func Of(keys []arrow.Array, buckets int) ([]int32, error) {
	if len(keys) == 0 || buckets < 1 || buckets > math.MaxInt32 {
		return nil, fmt.Errorf("cannot hash %d key columns into %d buckets", len(keys), buckets)
	}
	encoders := make([]encoder, len(keys))
	for i, column := range keys {
		if column.NullN() > 0 {
			return nil, ErrNullKey
		}
		if encoders[i] = encoderOf(column); encoders[i] == nil {
			return nil, fmt.Errorf("%w %s in a distribution key", schema.ErrUnsupportedType, column.DataType())
		}
	}
	assigned := make([]int32, keys[0].Len())
	var key []byte
	for row := range assigned {
		key = key[:0]
		for _, encode := range encoders {
			key = encode(key, row)
		}
		assigned[row] = scramble(hashKey(key)) % int32(buckets)
	}
	return assigned, nil
}

// encoder appends one row's value in Fluss's compacted key encoding.
type encoder func(key []byte, row int) []byte

func encoderOf(column arrow.Array) encoder {
	little := binary.LittleEndian
	switch a := column.(type) {
	case *array.Boolean:
		return func(key []byte, row int) []byte {
			if a.Value(row) {
				return append(key, 1)
			}
			return append(key, 0)
		}
	case *array.Int8:
		return func(key []byte, row int) []byte { return append(key, byte(a.Value(row))) }
	case *array.Int16:
		return func(key []byte, row int) []byte { return little.AppendUint16(key, uint16(a.Value(row))) }
	case *array.Int32:
		return func(key []byte, row int) []byte { return appendInt(key, a.Value(row)) }
	case *array.Date32:
		return func(key []byte, row int) []byte { return appendInt(key, int32(a.Value(row))) }
	case *array.Int64:
		return func(key []byte, row int) []byte { return appendLong(key, a.Value(row)) }
	case *array.Float32:
		return func(key []byte, row int) []byte { return little.AppendUint32(key, math.Float32bits(a.Value(row))) }
	case *array.Float64:
		return func(key []byte, row int) []byte { return little.AppendUint64(key, math.Float64bits(a.Value(row))) }
	case *array.String:
		return func(key []byte, row int) []byte { return appendBytes(key, a.Value(row)) }
	case *array.Binary:
		return func(key []byte, row int) []byte { return appendBytes(key, a.Value(row)) }
	case *array.Timestamp:
		return func(key []byte, row int) []byte { return appendMicros(key, int64(a.Value(row))) }
	case *array.Decimal128:
		return decimalEncoder(a)
	}
	return nil
}

func appendInt(key []byte, n int32) []byte  { return binary.AppendUvarint(key, uint64(uint32(n))) }
func appendLong(key []byte, n int64) []byte { return binary.AppendUvarint(key, uint64(n)) }

func appendBytes[T string | []byte](key []byte, value T) []byte {
	return append(appendInt(key, int32(len(value))), value...)
}

// appendMicros encodes a TIMESTAMP(6): milliseconds, rounded down, then the nanoseconds left over.
func appendMicros(key []byte, micros int64) []byte {
	millis, rest := micros/1000, micros%1000
	if rest < 0 {
		millis, rest = millis-1, rest+1000
	}
	return appendInt(appendLong(key, millis), int32(rest*1000))
}

// decimalEncoder writes the unscaled value: as a long if the type always fits
// one, and else as the shortest big-endian two's complement.
func decimalEncoder(a *array.Decimal128) encoder {
	const longDigits = 18
	if a.DataType().(*arrow.Decimal128Type).Precision <= longDigits {
		return func(key []byte, row int) []byte { return appendLong(key, int64(a.Value(row).LowBits())) }
	}
	return func(key []byte, row int) []byte {
		var full [16]byte
		binary.BigEndian.PutUint64(full[:], uint64(a.Value(row).HighBits()))
		binary.BigEndian.PutUint64(full[8:], a.Value(row).LowBits())
		short := full[:]
		for len(short) > 1 && int8(short[0]) == int8(short[1])>>7 {
			short = short[1:]
		}
		return appendBytes(key, short)
	}
}

// Package fsst implements the string compression of Boncz, Neumann and Leis
// ("FSST: Fast Random Access String Compression", VLDB 2020), with the symbol
// table laid out as Lance stores it. Each byte of a compressed string is the
// code of a symbol of up to eight bytes, or an escape followed by a literal.
package fsst

import (
	"encoding/binary"
)

const (
	maxSymbol  = 8
	escape     = 255
	magic      = "TSSF"
	headerSize = 8
	tableSize  = headerSize + 256*(maxSymbol+1)
)

var le = binary.LittleEndian

// Table maps codes to symbols.
type Table struct {
	symbols [256]uint64
	lengths [256]uint8
	count   int
}

// Marshal returns the table as it is stored.
func (t *Table) Marshal() []byte {
	stored := append(make([]byte, 0, tableSize), byte(t.count), 0, 0, 1)
	stored = append(stored, magic...)
	for _, symbol := range t.symbols[:t.count] {
		stored = le.AppendUint64(stored, symbol)
	}
	return append(stored, t.lengths[:t.count]...)[:tableSize]
}

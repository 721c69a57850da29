// Package fsst implements the string compression of Boncz, Neumann and Leis
// ("FSST: Fast Random Access String Compression", VLDB 2020), with the symbol
// table laid out as Lance stores it. Each byte of a compressed string is the
// code of a symbol of up to eight bytes, or an escape followed by a literal.
package fsst

import (
	"encoding/binary"

	"github.com/pennondb/pennon/lance/internal/fault"
)

const (
	// MaxSymbol is the length of the longest symbol, and so the largest expansion.
	MaxSymbol = 8

	escape     = 255
	magic      = "TSSF"
	headerSize = 8
	tableSize  = headerSize + 256*(MaxSymbol+1)
)

// Table maps codes to symbols.
type Table struct {
	symbols [256]uint64
	lengths [256]uint8 // 0 for the escape and for unused codes
	count   int
}

// Parse reads a stored table. It returns nil if the table says that the
// strings were left uncompressed.
func Parse(stored []byte) (*Table, error) {
	if len(stored) < headerSize || string(stored[4:headerSize]) != magic {
		return nil, fault.Corruptf("an FSST table lacks its header")
	}
	if stored[3]&1 == 0 {
		return nil, nil
	}
	t := &Table{count: int(stored[0])}
	body := stored[headerSize:]
	if len(body) < t.count*(MaxSymbol+1) {
		return nil, fault.Corruptf("an FSST table is cut short")
	}
	for code := range t.count {
		t.symbols[code], t.lengths[code] = binary.LittleEndian.Uint64(body[code*MaxSymbol:]), body[t.count*MaxSymbol+code]
		if t.lengths[code] > MaxSymbol {
			return nil, fault.Corruptf("an FSST symbol of %d bytes", t.lengths[code])
		}
	}
	return t, nil
}

// Marshal is the inverse of Parse.
func (t *Table) Marshal() []byte {
	stored := append(make([]byte, 0, tableSize), byte(t.count), 0, 0, 1)
	stored = append(stored, magic...)
	for _, symbol := range t.symbols[:t.count] {
		stored = binary.LittleEndian.AppendUint64(stored, symbol)
	}
	return append(stored, t.lengths[:t.count]...)[:tableSize]
}

// Expand decodes one string into out, which needs MaxSymbol bytes for each byte
// of codes. It returns the length, or -1 if codes is malformed.
func (t *Table) Expand(out, codes []byte) int {
	n := 0
	for i := 0; i < len(codes); i++ {
		code := codes[i]
		if length := t.lengths[code]; length != 0 {
			binary.LittleEndian.PutUint64(out[n:n+MaxSymbol], t.symbols[code])
			n += int(length)
			continue
		}
		if i++; code != escape || i == len(codes) {
			return -1
		}
		out[n] = codes[i]
		n++
	}
	return n
}

// Package unzeroed allocates buffers that are about to be overwritten, where
// clearing them first would cost as much as filling them.
package unzeroed

import (
	"strings"
	"unsafe"
)

// Below this size, clearing costs next to nothing.
const leastBytes = 32 << 10

// Make returns n elements of unspecified value.
func Make[T byte | int64](n int) []T {
	size := n * int(unsafe.Sizeof(T(0)))
	if size < leastBytes {
		return make([]T, n)
	}
	// Only a strings.Builder gets such memory from the runtime, which aligns this much to a page.
	var buffer strings.Builder
	buffer.Grow(size)
	buffer.WriteByte(0)
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.StringData(buffer.String()))), n)
}

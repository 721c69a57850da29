package bucket

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// hashKey is 32-bit Murmur3 with seed 42, except that each trailing byte is
// sign-extended and mixed as a whole block. No library has that variant.
func hashKey(key []byte) uint32 {
	hash, rest := uint32(42), key
	for ; len(rest) >= 4; rest = rest[4:] {
		hash = mix(hash, binary.LittleEndian.Uint32(rest))
	}
	for _, b := range rest {
		hash = mix(hash, uint32(int8(b)))
	}
	return finish(hash, len(key))
}

// scramble hashes a hash again, with standard Murmur3, to a number that is not negative.
func scramble(hash uint32) int32 {
	n := int32(finish(mix(0, hash), 4))
	if n == math.MinInt32 {
		return 0
	}
	return max(n, -n)
}

func mix(hash, block uint32) uint32 {
	block = bits.RotateLeft32(block*0xcc9e2d51, 15) * 0x1b873593
	return bits.RotateLeft32(hash^block, 13)*5 + 0xe6546b64
}

func finish(hash uint32, length int) uint32 {
	hash ^= uint32(length)
	hash = (hash ^ hash>>16) * 0x85ebca6b
	hash = (hash ^ hash>>13) * 0xc2b2ae35
	return hash ^ hash>>16
}
